// The report's lists as tables, with the columns that ctl/figures/columns/ gives the page. Each
// function named *Table gives a Table's options.

function meter(item, key) {
    const bar = element("i");
    bar.style.width = `${100 * Math.min(item[key] || 0, 1)}%`;
    return [quantity(item[key], "1"), element("span.meter", bar)];
}

function tintedName(item, key, model) {
    return [swatch(() => model.tint(item.name)), model.shortName(item.name)];
}

// The item is a GPU, or a row that belongs to one.
function gpuPlaceOf(item, model) {
    return item.owner ?? model.report.gpus.indexOf(item);
}

function gpuLabelOf(item, key, model) {
    return model.gpuLabel(model.report.gpus[gpuPlaceOf(item, model)]);
}

// Words the entries of a nested table, but for those that `word` gives nothing for.
function listed(word) {
    return (item, key) => Object.entries(item[key]).map(word).filter(Boolean).join(", ") || null;
}

// The ranges that launched most of a kernel's time, with their shares unless one has it all.
function launchersText({launchers}, model) {
    const named = launchers.slice(0, 2).map(({range, share}) =>
        model.displayName(range, 24) + (share > 0.9995 ? "" : ` ${Math.round(100 * share)}%`));
    return [...named, launchers.length > 2 && "…"].filter(Boolean).join(", ") || null;
}

// How some columns look, by "LIST.KEY" or else by key, where their unit does not say it all. `value`
// and `show` are as in table.js, and get the item, the key and the model.
const APPEARANCES = {
    "name": {title: "Name"},
    "roofline.name": {title: "Name", show: (item, key, model) => model.shortName(item.name)},
    "flops_per_s": {show: point => flopsText(point, quantity(point.flops_per_s, "FLOP/s"))},
    "roofline.bytes_per_s": {show: ({bytes_per_s: bytes, bytes_error_per_s: error}) =>
        error > bytes / 2 ? `< ${quantity(bytes + error, "B/s")}` : quantity(bytes, "B/s")},
    "flops_per_byte": {show: point => flopsText(point, quantity(point.flops_per_byte))},
    "kernel_categories.name": {},
    "range_ranks.name": {show: tintedName},
    "ranges.count": {show: range => figureText(range, "count", "") +
        (range.unfinished > 0 ? ` (${quantity(range.unfinished)} unfinished)` : "")},
    "launchers": {value: (item, key, model) => launchersText(item, model)},
    "max_at": {show: item => clockTime(item.max_at, 3)},
    "hosts.name": {},
    "ranges.name": {title: "Name", show: tintedName},
    "kernels.name": {title: "Name", show: tintedName},
    "copies.name": {title: "Name", show: tintedName},
    "calls.name": {title: "Name", show: tintedName},
    "label": {value: gpuLabelOf, show: (item, key, model) =>
        [swatch(() => theme.line(gpuPlaceOf(item, model))), gpuLabelOf(item, key, model)]},
    "recorded_s": {title: "Recorded"},
    "energy_share": {show: meter},
    "time_share": {show: meter},
    "compute_share": {show: (point, key) => [point.compute_caveat ? "≥ " : "", ...meter(point, key)]},
    "memory_share": {show: meter},
    // Readings of `busy` hide short waits, so they give a lower bound.
    "idle_s": {show: item => (item.idle_source === "busy" ? "≥ " : "") + quantity(item.idle_s, "s")},
    "per_s": {title: "Per second"},
    "energy_j_per": {title: "All energy, for each"},
    "results": {value: listed(([code, count]) => code !== "0" && `${count} × ${code}`)},
    "throttled_s": {value: listed(([why, time]) => time > 0 && `${quantity(time, "s")} by ${why}`)},
    "shared": {value: gpu => gpu.shared === null ? null : gpu.shared ? "yes" : "no"},
    "pid": {show: item => `${item.pid}`},
    "marks.kind": {value: item => "code" in item ? `${item.kind} ${item.code}` : item.kind},
    "at": {show: item => clockTime(item.at, 3)},
    "started": {value: runStart},
    "labels": {value: run => runLabels(run).join(" ") || null},
    "bound": {value: point => BOUNDS.get(point.bound).text, show: point =>
        [swatch(BOUNDS.get(point.bound).colour), BOUNDS.get(point.bound).text]},
};

function reportColumns(model, list) {
    return (model.columns[list] ?? []).map(({key, title, unit}) => {
        const look = APPEARANCES[`${list}.${key}`] ?? APPEARANCES[key] ?? {};
        const plain = item => unit === undefined ? null : figureText(item, key, unit);
        return {title: look.title ?? title, unit,
                value: item => look.value ? look.value(item, key, model) : item[key],
                show: item => (look.show ?? plain)(item, key, model)};
    });
}

// A click goes to the longest instance. A point of the roofline has that of its range or kernel.
function namedChoice(view) {
    const {ranges, kernels} = view.model.report;
    const original = item => "moment" in item ? item
        : (item.kind === "kernel" ? kernels : ranges).find(each => each.name === item.name);
    return {
        choose: item => original(item)?.moment ? view.visit(original(item)) : view.toggle(item.name),
        isChosen: item => item.name === view.chosen &&
            (!("rank" in item && view.item && "rank" in view.item) || item === view.item),
    };
}

// `more(model, view)` gives further options, or others in place of these.
function listTable(title, list, more = () => ({})) {
    return (model, view) => ({
        title, items: model.report[list] ?? model.nested[list] ?? [], length: model.lengths[list],
        columns: reportColumns(model, list), ...more(model, view),
    });
}

const rangesTable = listTable("Ranges", "ranges", ({report}, view) => ({
    ...namedChoice(view), sortBy: report.energy_j === null ? "Time" : "Energy",
    fold: {holds: range => range.folded, noun: "the frameworks' own ranges"},
    parentOf: range => range.framework ? range.framework_within : range.parent,
    note: "Time is that in which any instance was open, and energy is that of whole GPUs in " +
        "that time. Click a row to see its longest instance in the timeline." +
        (report.ranges.some(range => range.gpu_span_s !== null)
            ? " A range with a GPU span has the energy of that span, on its own GPU." : "") +
        [...new Set(report.ranges.flatMap(range => range.energy_note ?? []))]
            .map(note => ` Some errors are wide because ${note}.`).join(""),
}));

const workOptions = (model, view) => ({sortBy: "Time", ...namedChoice(view)});
const kernelsTable = listTable("Kernels", "kernels", workOptions);
const categoriesTable = listTable("Kernels by category", "kernel_categories", ({headlines}) =>
    headlines.Kernels ? {sortBy: "Time"} : {items: []});
const ranksTable = listTable("Ranges by rank", "range_ranks", (model, view) => namedChoice(view));
const copiesTable = listTable("Copies", "copies", workOptions);
const callsTable = listTable("Calls", "calls", workOptions);
const gpusTable = listTable("GPUs", "gpus");
const processesTable = listTable("Processes", "processes");
const componentsTable = listTable("Other devices", "components");
const hostProcessesTable = listTable("Processes on the host", "host_processes");
const valuesTable = listTable("Values", "values");
const countsTable = listTable("Counts", "counts");
const hostsTable = listTable("Hosts", "hosts", model => !model.manyHosts && {items: []});
const runsTable = listTable("Runs", "runs", model => model.report.runs.length < 2 && {items: []});

// Each GPU's absent metrics come last.
const metricsTable = listTable("Metrics", "gpu_metrics", ({nested}) => ({
    items: (nested.gpu_metrics ?? []).sort(
        (a, b) => a.owner - b.owner || (a.count === null) - (b.count === null)),
}));

const momentsTable = listTable("Marks, events and gaps", "marks", ({report, lengths}, view) => ({
    items: [...report.marks, ...report.events, ...report.gaps].sort((a, b) => a.at - b.at),
    length: lengths.marks + lengths.events + lengths.gaps,
    choose: item => view.visit(item), isChosen: item => item === view.item,
}));

// Gives its section, or null if there is nothing to list.
function tablePart(describe, model, view) {
    const options = describe(model, view);
    if (options.items.length === 0)
        return null;
    const table = new Table(options, model.names);
    view.listen(() => table.follow(view));
    return table.section;
}
