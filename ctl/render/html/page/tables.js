// The report's lists as tables. Each function gives a Table's options.

function column(title, key, unit) {
    return {title, unit, value: item => item[key]};
}

function metricColumn(title, name, figure, unit) {
    return {title, unit, value: item => item.metrics[name]?.[figure]};
}

function shareColumn(title, value) {
    return {title, unit: "1", value, show(item) {
        const bar = element("i");
        bar.style.width = `${100 * Math.min(value(item) || 0, 1)}%`;
        return [quantity(value(item), "1"), element("span.meter", bar)];
    }};
}

function nameColumn(model) {
    return {...column("Name", "name"),
            show: item => [swatch(() => model.tint(item.name)), item.name]};
}

function namedChoice(view) {
    return {choose: item => view.choose(item.name), isChosen: item => item.name === view.chosen};
}

function gpuEnergyText(range) {
    const {gpu_energy_j: joules, gpu_energy_error_j: error, gpu_energy_complete} = range;
    if (range.gpu_upper_bound)
        return gpu_energy_complete ? `≤ ${quantity(joules + error, "J")}` : UNKNOWN;
    return energyText({energy_j: joules, energy_error_j: error,
                       energy_complete: gpu_energy_complete,
                       energy_resolved: !gpu_energy_complete || error <= joules / 2});
}

// How the page shows some of the report's columns, by key, where their unit does not say it all.
const APPEARANCES = {
    recorded_s: {title: "Recorded"},
    energy_j: {show: energyText},
    energy_error_share: {show: errorText},
    energy_share: shareColumn("Share", item => item.energy_share),
    time_share: shareColumn("Share", item => item.time_share),
    // Readings of `busy` hide short waits, so they give a lower bound.
    idle_s: {show: item => (item.idle_source === "busy" ? "≥ " : "") + quantity(item.idle_s, "s")},
    gpu_s: {show: item => (item.gpu_upper_bound ? "≤ " : "") + quantity(item.gpu_s, "s")},
    gpu_energy_j: {show: gpuEnergyText},
    per_s: {title: "Per second"},
    energy_j_per: {title: "All energy, for each"},
};

// The columns that ctl/figures/tables.c gives the page for one of the report's lists. The times of
// a kernel or a copy may be upper bounds.
function reportColumns(model, list) {
    return model.columns[list].map(({key, title, unit}) => ({
        ...column(title, key, unit),
        show: item => item.upper_bound && unit === "s" ? `≤ ${quantity(item[key], unit)}` : null,
        ...APPEARANCES[key],
    }));
}

function rangesTable(model, view) {
    const {report, lengths} = model;
    const notes = new Set(report.ranges.flatMap(range => range.energy_note ?? []));
    return {
        title: "Ranges", items: report.ranges, length: lengths.ranges, ...namedChoice(view),
        sortBy: report.energy_j === null ? "Time" : "Energy",
        columns: [nameColumn(model), ...reportColumns(model, "ranges"),
                  column("Slowest host", "slowest_host"),
                  column("Its mean", "slowest_host_mean_s", "s")],
        note: "Time is that in which any instance was open, and energy is that of whole GPUs in " +
            "that time. Click a row to find it in the timeline." +
            [...notes].map(note => ` Some errors are wide because ${note}.`).join(""),
    };
}

function workTable(title, key, ...columns) {
    return (model, view) => ({
        title, items: model.report[key], length: model.lengths[key], sortBy: "Time",
        ...namedChoice(view), columns: [nameColumn(model), ...reportColumns(model, key), ...columns],
    });
}

const kernelsTable = workTable("Kernels", "kernels");
const copiesTable = workTable("Copies", "copies");
const callsTable = workTable("Calls", "calls", {
    title: "Results other than 0",
    value: call => Object.entries(call.results).filter(([code]) => code !== "0")
        .map(([code, count]) => `${count} × ${code}`).join(", ") || null,
});

function gpuColumn(model, gpuOf) {
    const label = item => model.gpuLabel(gpuOf(item));
    const place = item => model.gpuPlaces.get(`${gpuOf(item).host}/${gpuOf(item).id}`);
    return {title: "GPU", value: label,
            show: item => [swatch(() => theme.line(place(item))), label(item)]};
}

function gpusTable(model) {
    const throttled = gpu => Object.entries(gpu.throttled_s).filter(([, time]) => time > 0)
        .map(([reason, time]) => `${quantity(time, "s")} by ${reason}`).join(", ") || null;
    return {
        title: "GPUs", items: model.report.gpus,
        columns: [gpuColumn(model, gpu => gpu), column("Name", "name"),
                  ...reportColumns(model, "gpus"),
                  {title: "Throttled", value: throttled},
                  {title: "Shared", value: gpu => gpu.shared === null ? null
                                                  : gpu.shared ? "yes" : "no"},
                  column("Note", "energy_note")],
    };
}

function metricsTable(model) {
    const figure = (title, key) => ({...column(title, key, ""),
                                     show: item => quantity(item[key], item.unit)});
    return {
        title: "Metrics",
        items: model.report.gpus.flatMap(gpu => [
            ...Object.entries(gpu.metrics).map(([name, figures]) => ({gpu, name, ...figures})),
            ...Object.entries(gpu.absent).filter(([name]) => !gpu.metrics[name])
                .map(([name, reason]) => ({gpu, name, reason}))]),
        columns: [column("Metric", "name"), gpuColumn(model, item => item.gpu),
                  figure("Mean", "mean"), figure("Min", "min"), figure("Max", "max"),
                  column("Readings", "count", ""), column("Rate", "rate_hz", "Hz"),
                  column("Absent because", "reason")],
    };
}

function processesTable(model) {
    return {
        title: "Processes",
        items: model.report.gpus.flatMap(gpu => gpu.processes.map(process => ({gpu, ...process}))),
        columns: [column("Name", "name"),
                  {...column("PID", "pid", ""), show: item => `${item.pid}`},
                  gpuColumn(model, item => item.gpu),
                  metricColumn("Busy", "process.busy", "mean", "1"),
                  metricColumn("Max memory", "process.memory", "max", "B")],
    };
}

function numbersTable(title, key) {
    return model => ({title, items: model.report[key], length: model.lengths[key],
                      columns: [column("Name", "name"), ...reportColumns(model, key)]});
}

const valuesTable = numbersTable("Values", "values");
const countsTable = numbersTable("Counts", "counts");

function momentsTable(model, view) {
    const {report, lengths} = model;
    const items = [
        ...report.marks.map(mark => ({...mark, kind: "mark"})),
        ...report.events.map(event => ({...event, kind: `${event.name} ${event.code}`})),
        ...report.gaps.map(gap => ({...gap, kind: "gap", time_s: gap.start_s, text: gap.reason})),
    ].map(item => ({...item, at: model.place(item.run, item.time_s)}));
    return {
        title: "Marks, events and gaps", items: items.sort((a, b) => a.at - b.at),
        length: lengths.marks + lengths.events + lengths.gaps,
        choose: item => view.visit(item.at, item.at + (item.length_s ?? 0)),
        columns: [column("Kind", "kind"), column("Text", "text"), column("GPU", "gpu"),
                  column("Metric", "metric"), column("Run", report.runs.length > 1 && "run"),
                  {...column("At", "at", "s"), show: item => clockTime(item.at, 3)},
                  column("Length", "length_s", "s")],
    };
}

function hostsTable(model) {
    const {report, lengths, manyHosts} = model;
    return {
        title: "Hosts", items: manyHosts ? report.hosts : [], length: lengths.hosts,
        columns: [column("Host", "name"), ...reportColumns(model, "hosts")],
    };
}

function runsTable(model) {
    const {report} = model;
    return {
        title: "Runs", items: report.runs.length > 1 ? report.runs : [],
        columns: [column("Run", "ref"), {title: "Started", value: runStart},
                  {title: "Outcome", value: runOutcome}, ...reportColumns(model, "runs"),
                  {title: "Labels", value: run => runLabels(run).join(" ") || null}],
    };
}

// Gives its section, or null if there is nothing to list.
function tablePart(describe, model, view) {
    const options = describe(model, view);
    if (options.items.length === 0)
        return null;
    const table = new Table(options);
    view.listen(() => table.markChosen());
    return table.section;
}
