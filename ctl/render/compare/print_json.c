#include "ctl/render/compare/print.h"
#include "ctl/render/json.h"

#define SCHEMA_VERSION 1

static json_t *difference_json(const struct difference *difference)
{
    const struct estimate *sides = difference->sides;
    return json_pack("{so so so so so so ss ss?}", "before", json_figure(sides[BEFORE].value),
                     "after", json_figure(sides[AFTER].value), "change",
                     json_figure(difference->change), "relative", json_figure(difference->relative),
                     "noise", json_figure(difference->noise), "error",
                     json_figure(difference->error), "verdict", verdict_name(difference->verdict),
                     "reason", sides[BEFORE].flaw ?: sides[AFTER].flaw);
}

static json_t *match_json(struct comparison *comparison, const struct kind *kind,
                          const struct match *match)
{
    struct difference differences[FIGURES_MAX];
    comparison_read(comparison, kind, match, differences);
    json_t *object = json_pack("{ss*}", "name", kind->name ? match->name : NULL);
    FIGURE_FOREACH(figure, kind)
        json_put(&object, figure->key, difference_json(&differences[figure - kind->figures]));
    if (kind == &kinds[KIND_RANGE])
        json_put(&object, "slowest_host",
                 json_pack("{ss? ss?}", "before",
                           comparison_straggler(comparison, match, BEFORE).host, "after",
                           comparison_straggler(comparison, match, AFTER).host));
    return object;
}

static json_t *condition_json(const struct condition *condition)
{
    static const char *const outcomes[] = {
        [OUTCOME_PASSES] = "passes", [OUTCOME_UNJUDGED] = "unjudged", [OUTCOME_HOLDS] = "holds"};
    return json_pack("{so ss so}", "condition", json_text(condition->text), "outcome",
                     outcomes[condition->outcome], "reason",
                     json_text(buffer_text(&condition->reason)));
}

static json_t *summary_json(struct comparison *comparison, const condition_array *conditions)
{
    const struct report *reports = comparison->reports;
    json_t *object = json_pack("{si sb}", "schema", SCHEMA_VERSION, "simulated",
                               reports[BEFORE].simulated || reports[AFTER].simulated);
    for (enum side side = BEFORE; side < SIDES; side++) {
        json_t *runs = json_array();
        ARRAY_FOREACH(run, &reports[side].runs)
            json_push(&runs, json_text(run->label));
        json_put(&object, side_name(side), runs);
    }

    json_t *warnings = json_array(), *judged = json_array();
    for (size_t i = 0; i < comparison->warnings.all.count; i++)
        json_push(&warnings, json_text(texts_get(&comparison->warnings, i)));
    ARRAY_FOREACH(condition, conditions)
        json_push(&judged, condition_json(condition));
    json_put(&object, "warnings", warnings);
    json_put(&object, "conditions", judged);
    json_put(&object, kinds[KIND_TOTALS].plural,
             match_json(comparison, &kinds[KIND_TOTALS], comparison->matches[KIND_TOTALS].items));
    return object;
}

/* Lists can be long, so only one item at a time exists as a tree. */
int comparison_print_json(struct comparison *comparison, const condition_array *conditions,
                          FILE *out)
{
    fputs("{\n  ", out);
    int r = json_print_part(out, summary_json(comparison, conditions), JSON_EMBED);
    for (const struct kind *kind = &kinds[KIND_TOTALS + 1]; kind < kinds + KINDS; kind++) {
        __auto_type matches = &comparison->matches[kind - kinds];
        fprintf(out, ",\n  \"%s\": [", kind->plural);
        ARRAY_FOREACH(match, matches) {
            fputs(match > matches->items ? ",\n    " : "\n    ", out);
            r = r ?: json_print_part(out, match_json(comparison, kind, match), 0);
        }
        fputs(matches->count > 0 ? "\n  ]" : "]", out);
    }
    fputs("\n}\n", out);
    return r;
}
