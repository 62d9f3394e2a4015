#include "daemon/sampler/amd/counters/formulas.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "proto/base/text.h"

#define DEPTH_MAX 32
#define NAME_SIZE 128

/* The other operations are the characters + - * and /. */
enum {
    NUMBER,
    SUM,
    LEAST,
    MOST,
    MEAN,
};

static const char *const reductions[] = {
    [SUM] = "sum", [LEAST] = "min", [MOST] = "max", [MEAN] = "avr"};

struct formula_parser {
    struct formulas *formulas;
    const char *rest;
    int depth;
};

static int parse_sum(struct formula_parser *parser);

const struct rp_counter *formulas_find(const struct formulas *formulas, const char *name)
{
    ARRAY_FOREACH(counter, &formulas->known)
        if (text_equal(counter->name, name))
            return counter;
    return NULL;
}

static int node_add(struct formulas *formulas, struct formula_node node)
{
    return ARRAY_PUSH(&formulas->nodes, node) ?: (int)formulas->nodes.count - 1;
}

static int node_add_hardware(struct formulas *formulas, uint64_t id, int reduction)
{
    size_t place = 0;
    while (place < formulas->hardware.count && formulas->hardware.items[place] != id)
        place++;
    if (place == formulas->hardware.count && ARRAY_PUSH(&formulas->hardware, id) < 0)
        return -ENOMEM;
    return node_add(formulas,
                    (struct formula_node){reduction, (int)place, .degree = 1, .counts = true});
}

static int node_add_constant(struct formulas *formulas, const char *name)
{
    const struct rp_device *agent = formulas->agent;
    const struct {
        const char *name;
        uint32_t value;
    } constants[] = {
        {"simd_count", agent->simd_count},
        {"simd_per_cu", agent->simd_per_cu},
        {"wave_front_size", agent->wave_front_size},
        {"array_count", agent->array_count},
        {"simd_arrays_per_engine", agent->simd_arrays_per_engine},
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (text_equal(constants[i].name, name))
            return node_add(formulas, (struct formula_node){NUMBER, .number = constants[i].value});
    return -ENOENT;
}

/* Either operand may be an error, which is passed on. */
static int node_join(struct formulas *formulas, char operation, int left, int right)
{
    if (left < 0 || right < 0)
        return left < 0 ? left : right;
    struct formula_node a = formulas->nodes.items[left], b = formulas->nodes.items[right];
    if (strchr("+-", operation) && a.degree != b.degree)
        return -EOPNOTSUPP;
    int degree = a.degree + (operation == '*' ? b.degree : operation == '/' ? -b.degree : 0);
    return node_add(formulas, (struct formula_node){operation, left, right, .degree = degree,
                                                    .counts = a.counts || b.counts});
}

/* Passes the next character if it is one of `choices`, and gives it; else gives 0. */
static char parser_take(struct formula_parser *parser, const char *choices)
{
    parser->rest += strspn(parser->rest, " \n");
    return *parser->rest && strchr(choices, *parser->rest) ? *parser->rest++ : 0;
}

static void parser_take_name(struct formula_parser *parser, char name[static NAME_SIZE])
{
    size_t length = 0;
    parser_take(parser, "");
    while (length < NAME_SIZE - 1 &&
           (isalnum((unsigned char)*parser->rest) || *parser->rest == '_'))
        name[length++] = *parser->rest++;
    name[length] = '\0';
}

static int parse_text(struct formulas *formulas, const char *text, int depth)
{
    struct formula_parser parser = {formulas, text, depth};
    int root = parse_sum(&parser);
    parser_take(&parser, "");
    return root >= 0 && *parser.rest ? -EOPNOTSUPP : root;
}

/* A hardware counter's name alone stands for the sum of its instances. */
static int parse_counter(struct formula_parser *parser, const char *name, int reduction)
{
    const struct rp_counter *counter = formulas_find(parser->formulas, name);
    if (counter && text_or_null(counter->expression))
        return reduction == SUM ? parse_text(parser->formulas, counter->expression, parser->depth)
                                : -EOPNOTSUPP;
    if (counter && text_or_null(counter->block))
        return node_add_hardware(parser->formulas, counter->id, reduction);
    return node_add_constant(parser->formulas, name);
}

/* What follows "reduce(". */
static int parse_reduction(struct formula_parser *parser)
{
    char name[NAME_SIZE], word[NAME_SIZE];
    parser_take_name(parser, name);
    if (!parser_take(parser, ","))
        return -EOPNOTSUPP;
    parser_take_name(parser, word);
    for (int reduction = SUM; reduction <= MEAN; reduction++)
        if (text_equal(word, reductions[reduction]) && parser_take(parser, ")"))
            return parse_counter(parser, name, reduction);
    return -EOPNOTSUPP;
}

static int parse_operand(struct formula_parser *parser)
{
    if (parser_take(parser, "(")) {
        int inner = parse_sum(parser);
        return inner < 0 || parser_take(parser, ")") ? inner : -EOPNOTSUPP;
    }
    if (isdigit((unsigned char)*parser->rest)) {
        char *end;
        double number = strtod(parser->rest, &end);
        parser->rest = end;
        return node_add(parser->formulas, (struct formula_node){NUMBER, .number = number});
    }

    char name[NAME_SIZE];
    parser_take_name(parser, name);
    if (parser_take(parser, "("))
        return text_equal(name, "reduce") ? parse_reduction(parser) : -EOPNOTSUPP;
    return name[0] ? parse_counter(parser, name, SUM) : -EOPNOTSUPP;
}

static int parse_product(struct formula_parser *parser)
{
    int left = parse_operand(parser);
    for (char operation; left >= 0 && (operation = parser_take(parser, "*/"));)
        left = node_join(parser->formulas, operation, left, parse_operand(parser));
    return left;
}

static int parse_sum(struct formula_parser *parser)
{
    int left = ++parser->depth > DEPTH_MAX ? -EOPNOTSUPP : parse_product(parser);
    for (char operation; left >= 0 && (operation = parser_take(parser, "+-"));)
        left = node_join(parser->formulas, operation, left, parse_product(parser));
    parser->depth--;
    return left;
}

int formulas_add(struct formulas *formulas, const char *text)
{
    int root = parse_text(formulas, text, 0);
    if (root < 0)
        return root;
    const struct formula_node *node = &formulas->nodes.items[root];
    return node->counts && (node->degree == 0 || node->degree == 1) ? root : -EOPNOTSUPP;
}

static double increase_reduce(const struct increase *increase, int reduction)
{
    if (increase->instances == 0 || isnan(increase->sum))
        return NAN;
    if (reduction == LEAST || reduction == MOST)
        return reduction == LEAST ? increase->least : increase->most;
    return increase->sum / (reduction == MEAN ? (double)increase->instances : 1);
}

double formulas_evaluate(const struct formulas *formulas, int node,
                         const struct increase *increases)
{
    const struct formula_node *own = &formulas->nodes.items[node];
    if (own->operation == NUMBER)
        return own->number;
    if (own->operation <= MEAN)
        return increase_reduce(&increases[own->left], own->operation);

    double left = formulas_evaluate(formulas, own->left, increases);
    double right = formulas_evaluate(formulas, own->right, increases);
    switch (own->operation) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    default:
        return right != 0 ? left / right : NAN;
    }
}

void formulas_deinit(struct formulas *formulas)
{
    ARRAY_FREE(&formulas->known);
    ARRAY_FREE(&formulas->nodes);
    ARRAY_FREE(&formulas->hardware);
}
