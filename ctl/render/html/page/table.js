// A table that sorts by any column, filters by text, and shows its rows a batch at a time. It
// can be a tree, whose branches sort among themselves.
//
// A column has a `title` and a `value(item)` to sort by. It holds text, unless it has a `unit`.
// `show(item)` words a cell in another way. A column in which no item has a value is left out.

const ROWS_AT_FIRST = 12;
const ROWS_MORE = 200;
const COLUMNS_ON_PAPER = 8; // beside the first, which each part of a wide table repeats

// What a cell's sign or word means. Those that the rows have are explained beneath them.
const SIGNS = [
    [/^too short$/, "Too short: the power sensor cannot tell this from what surrounds it."],
    [/^too short to tell$/, "Too short to tell: it fills too little of the counters' samples, " +
        "and repeats too seldom to be placed."],
    [/^unresolved$/, "Unresolved: the error is over half of the energy."],
    [/^< /, "<: the figure is not resolved, and this is its upper bound."],
    [/^≥ /, "≥: a part was not measured, so this is a lower bound."],
    [/^≤ /, "≤: this is an upper bound, as when others used the GPU too."],
    [/ unfinished\)$/, "Unfinished: it never ended, and counts up to the end of its process or the run."],
];

function isKnown(value) {
    return value !== null && value !== undefined && !Number.isNaN(value);
}

function isText(column) {
    return column.unit === undefined;
}

// Gives {item, depth, hasChildren} for each item, a parent before its children. Items whose parents
// form a circle begin at the top. `isOpen(item)` says whether its children are wanted.
function treeOrder(items, parentOf, isOpen) {
    const children = new Map(items.map(item => [item.name, []]));
    const roots = items.filter(item => !children.get(parentOf(item))?.push(item));
    const entries = [];
    const seen = new Set();
    const walk = (item, depth, wanted) => {
        if (seen.has(item))
            return;
        seen.add(item);
        const below = children.get(item.name).filter(child => !seen.has(child));
        if (wanted)
            entries.push({item, depth, hasChildren: below.length > 0});
        below.forEach(child => walk(child, depth + 1, wanted && isOpen(item)));
    };
    [...roots, ...items].forEach(item => walk(item, 0, true));
    return entries;
}

class Table {
    // `length` counts the items that the page lacks too. `choose(item)` answers a click on a row,
    // and `isChosen(item)` marks one. `figure` goes above the table, and `note` beneath. The items
    // that `fold.holds(item)` are shown only to a filter, or on request. `parentOf(item)` gives the
    // name of the item that it lies in.
    constructor({title, items, length = items.length, columns, sortBy, choose, isChosen,
                 figure, note, fold, parentOf}, names) {
        Object.assign(this, {items, length, choose, isChosen, fold, parentOf, names,
                             shown: ROWS_AT_FIRST, closed: new Set(), printing: false});
        this.paper = element("div.paper");
        this.columns = columns.filter(column => items.some(item => isKnown(column.value(item))));
        this.headings = this.columns.map(column => element(
            isText(column) ? "th.text" : "th", button(column.title, () => this.sort(column))));
        this.body = element("tbody");
        this.foot = element("div.bar.more.muted.small");
        this.signs = element("p.muted.small.more");
        this.filter = Object.assign(element("input"), {
            type: "search", placeholder: "Filter", ariaLabel: `Filter ${title}`});
        this.filter.addEventListener("input", () => this.render());
        this.section = section(
            title, [items.length > ROWS_AT_FIRST && this.filter], figure,
            element("div.scroller",
                    element("table", element("thead", element("tr", this.headings)), this.body)),
            this.paper, this.foot, this.signs, note && element("p.muted.small.more", note));

        const column = this.columns.find(each => each.title === sortBy);
        column ? this.sort(column) : this.render();
    }

    // Numbers begin with the largest. What is unknown stays last in either direction.
    sort(column) {
        this.direction = this.sorted === column ? -this.direction : isText(column) ? 1 : -1;
        this.sorted = column;
        const collator = new Intl.Collator("en", {numeric: true});
        const compare = isText(column) ? collator.compare : (a, b) => a - b;
        const known = this.items.filter(item => isKnown(column.value(item)));
        known.sort((a, b) => this.direction * compare(column.value(a), column.value(b)));
        this.items = known.concat(this.items.filter(item => !isKnown(column.value(item))));

        this.headings.forEach(heading => heading.removeAttribute("aria-sort"));
        this.headings[this.columns.indexOf(column)].setAttribute(
            "aria-sort", this.direction > 0 ? "ascending" : "descending");
        this.render();
    }

    // Paper has room for a whole name, as it can break lines.
    cell(column, item) {
        const value = column.value(item);
        const content = [column.show?.(item) ??
            (isText(column) ? value ?? UNKNOWN : quantity(value, column.unit))].flat();
        const made = element(isText(column) ? "td.text" : "td", content.map(part =>
            typeof part === "string" && !this.printing ? this.names.shorten(part, NAME_LENGTH_MAX) : part));
        made.classList.toggle("long", /\S{17}/.test(made.textContent));
        const isName = isText(column) && column.title !== "Bound by";
        made.sign = isName ? null : SIGNS.find(([pattern]) => pattern.test(made.textContent))?.[1];
        if (made.sign || isText(column) && value?.length > 40)
            made.title = made.sign ?? printable(value);
        return made;
    }

    branchButton(item) {
        const made = button("", () => {
            if (!this.closed.delete(item))
                this.closed.add(item);
            this.render();
            [...this.body.rows].find(row => row.item === item).querySelector("button").focus();
        }, "Show or hide the ranges within");
        made.classList.add("branch");
        made.ariaExpanded = !this.closed.has(item);
        return made;
    }

    row({item, depth, hasChildren}, columns) {
        const made = element("tr", columns.map(column => this.cell(column, item)));
        made.item = item;
        if (depth !== undefined) {
            made.cells[0].style.setProperty("--depth", Math.min(depth, 16));
            made.cells[0].prepend(
                hasChildren && !this.printing ? this.branchButton(item) : element("i.branch"));
        }
        if (this.choose)
            attachChoice(made, () => this.choose(item));
        return made;
    }

    // What passes the filter, which also flattens a tree.
    entries() {
        const wanted = this.filter.value.toLowerCase();
        const texts = this.columns.filter(isText);
        const items = this.items.filter(item => !wanted ? !this.fold?.holds(item) : texts.some(
            column => column.value(item)?.toLowerCase().includes(wanted)));
        const names = new Set(items.map(item => item.name));
        return wanted || !this.parentOf || !items.some(item => names.has(this.parentOf(item)))
            ? items.map(item => ({item}))
            : treeOrder(items, this.parentOf, item => this.printing || !this.closed.has(item));
    }

    // Paper cannot scroll, so it gets every row, and a wide table in parts.
    paperTables(entries) {
        const [first, ...rest] = this.columns;
        const count = Math.max(Math.ceil(rest.length / COLUMNS_ON_PAPER), 1);
        const width = Math.ceil(rest.length / count);
        return Array.from({length: count}, (_, part) => {
            const columns = [first, ...rest.slice(part * width, (part + 1) * width)];
            return element(
                "table",
                element("thead", element("tr", columns.map(
                    column => element(isText(column) ? "th.text" : "th", column.title)))),
                element("tbody", entries.map(entry => this.row(entry, columns))));
        });
    }

    render() {
        const {printing} = this;
        const entries = this.entries();
        fill(this.paper, printing ? this.paperTables(entries) : []);
        if (!printing)
            fill(this.body, entries.slice(0, this.shown).map(entry => this.row(entry, this.columns)));
        const cells = [...(printing ? this.paper : this.body).querySelectorAll("td")];
        fill(this.signs, [[...new Set(cells.map(cell => cell.sign))].filter(Boolean).join(" ")]);
        this.markChosen();

        const rest = printing ? 0 : entries.length - this.shown;
        const folded = this.filter.value ? 0 : this.items.filter(item => this.fold?.holds(item)).length;
        const lacking = this.length - this.items.length;
        fill(this.foot, [
            rest > 0 && button(`Show ${Math.min(rest, ROWS_MORE)} more`, () => {
                this.shown += ROWS_MORE;
                this.render();
            }),
            rest > ROWS_MORE && `of ${quantity(rest)}. `,
            printing && this.filter.value && `Only rows with "${this.filter.value}" are printed. `,
            folded > 0 && (printing ? `${quantity(folded)} of ${this.fold.noun} are not printed. `
                : button(`Show ${this.fold.noun}`, () => {
                    this.fold = null;
                    this.render();
                })),
            lacking > 0 && `${quantity(lacking)} more are only in gpureel report --json.`,
        ]);
    }

    markChosen() {
        for (const row of this.body.rows)
            row.classList.toggle("chosen", Boolean(this.isChosen?.(row.item)));
    }

    follow(view) {
        if (view.printing !== this.printing) {
            this.printing = view.printing;
            this.render();
        }
        this.markChosen();
    }
}
