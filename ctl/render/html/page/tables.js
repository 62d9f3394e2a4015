// The report's lists as tables. Each function gives a Table's options.

function column(title, key, unit) {
    return {title, unit, value: item => item[key]};
}

function metricColumn(title, name, figure, unit) {
    return {title, unit, value: item => item.metrics?.[name]?.[figure]};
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

const ENERGY_COLUMNS = [
    {...column("Energy", "energy_j", "J"), show: energyText},
    {title: "Error", unit: "1", value: item => item.energy_error_j / item.energy_j,
     show: errorText},
];

// Readings of `busy` hide short waits, so they give a lower bound.
const IDLE_COLUMNS = [
    {...column("Idle", "idle_s", "s"),
     show: item => (item.idle_source === "busy" ? "≥ " : "") + quantity(item.idle_s, "s")},
    column("Idle by", "idle_source"),
];

function namedChoice(view) {
    return {choose: item => view.choose(item.name), isChosen: item => item.name === view.chosen};
}

// Device time, which is an upper bound where the item's `flag` is set.
function timeColumn(title, key, flag) {
    return {...column(title, key, "s"),
            show: item => (item[flag] ? "≤ " : "") + quantity(item[key], "s")};
}

function gpuEnergyText(range) {
    const {gpu_energy_j: joules, gpu_energy_error_j: error, gpu_energy_complete} = range;
    if (range.gpu_upper_bound)
        return gpu_energy_complete ? `≤ ${quantity(joules + error, "J")}` : UNKNOWN;
    return energyText({energy_j: joules, energy_error_j: error,
                       energy_complete: gpu_energy_complete,
                       energy_resolved: !gpu_energy_complete || error <= joules / 2});
}

function rangesTable(model, view) {
    const {report, lengths} = model;
    const ifResolved = figure => range => range.energy_resolved ? figure(range) : null;
    const notes = new Set(report.ranges.flatMap(range => range.energy_note ?? []));
    const overlap = report.ranges.some(range => range.total_s > 1.001 * range.wall_s);
    return {
        title: "Ranges", items: report.ranges, length: lengths.ranges, ...namedChoice(view),
        sortBy: report.energy_j === null ? "Time" : "Energy",
        columns: [
            nameColumn(model), column("Within", "parent"), column("Count", "count", ""),
            column("Time", "wall_s", "s"), column("Sum", overlap && "total_s", "s"),
            column("Mean", "mean_s", "s"), column("P95", "p95_s", "s"), ...ENERGY_COLUMNS,
            shareColumn("Share", ifResolved(range => range.energy_j / report.energy_j)),
            {title: "Power", unit: "W", value: ifResolved(range => range.metrics.power?.mean)},
            metricColumn("Busy", "busy", "mean", "1"),
            timeColumn("GPU time", "gpu_s", "gpu_upper_bound"),
            {...column("GPU energy", "gpu_energy_j", "J"), show: gpuEnergyText},
            column("Slowest host", "slowest_host"), column("Its mean", "slowest_host_mean_s", "s")],
        note: "Time is that in which any instance was open, and energy is that of whole GPUs in " +
            "that time. Click a row to find it in the timeline." +
            [...notes].map(note => ` Some errors are wide because ${note}.`).join(""),
    };
}

function workTable(title, key, ...columns) {
    return (model, view) => {
        const items = model.report[key];
        const all = total(items, item => item.total_s);
        const time = (heading, figure) => timeColumn(heading, figure, "upper_bound");
        return {
            title, items, length: model.lengths[key], sortBy: "Time", ...namedChoice(view),
            columns: [nameColumn(model), column("Count", "count", ""),
                      time("Time", "total_s"), time("Mean", "mean_s"),
                      time("Median", "median_s"), time("P95", "p95_s"),
                      shareColumn("Share", item => item.total_s / all), ...columns],
        };
    };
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
        columns: [gpuColumn(model, gpu => gpu), column("Name", "name"), ...ENERGY_COLUMNS,
                  {title: "Power", unit: "W",
                   value: gpu => model.gpu_power_w[model.report.gpus.indexOf(gpu)]},
                  metricColumn("Busy", "busy", "mean", "1"), ...IDLE_COLUMNS,
                  metricColumn("Max memory", "memory.used", "max", "B"),
                  metricColumn("Max temp", "temperature", "max", "°C"),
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

function valuesTable({report, lengths}) {
    return {
        title: "Values", items: report.values, length: lengths.values,
        columns: [column("Name", "name"), column("Count", "count", ""), column("Mean", "mean", ""),
                  column("Min", "min", ""), column("Max", "max", ""), column("Last", "last", "")],
    };
}

function countsTable({report, lengths}) {
    return {
        title: "Counts", items: report.counts, length: lengths.counts,
        columns: [column("Name", "name"), column("Total", "total", ""),
                  column("Per second", "per_s", ""),
                  column("All energy, for each", "energy_j_per", "J")],
    };
}

function momentsTable(model, view) {
    const {report, lengths} = model;
    const items = [
        ...report.marks.map(mark => ({...mark, kind: "mark"})),
        ...report.events.map(event => ({...event, kind: `${event.name} ${event.code}`})),
        ...report.gaps.map(gap => ({...gap, kind: "gap", time_s: gap.start_s, text: gap.reason,
                                    length_s: gap.end_s - gap.start_s})),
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

function hostsTable({report, lengths, manyHosts}) {
    return {
        title: "Hosts", items: manyHosts ? report.hosts : [], length: lengths.hosts,
        columns: [column("Host", "name"), column("GPUs", "gpu_count", ""),
                  column("Recorded", "recorded_s", "s"), ...ENERGY_COLUMNS,
                  column("Busy", "busy", "1"), ...IDLE_COLUMNS],
    };
}

function runsTable({report}) {
    return {
        title: "Runs", items: report.runs.length > 1 ? report.runs : [],
        columns: [column("Run", "ref"), {title: "Started", value: runStart},
                  {title: "Outcome", value: runOutcome}, column("Recorded", "recorded_s", "s"),
                  ...ENERGY_COLUMNS,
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
