// The top of the page: which runs, the totals, and whatever needs attention.

const RUNS_NAMED_MAX = 3;
const WARNINGS_SHOWN_MAX = 8;

function runStart(run) {
    return run.started ? `${run.started.slice(0, 19).replace("T", " ")} UTC` : UNKNOWN;
}

function runLabels(run) {
    return Object.entries(run.labels).map(pair => pair.join("="));
}

function pageTitle({runs}) {
    if (runs.length === 1)
        return runs[0].ref;
    const names = [...new Set(runs.map(run => run.name))];
    const rest = names.length > RUNS_NAMED_MAX ? " and more" : "";
    return `${names.slice(0, RUNS_NAMED_MAX).join(", ")}${rest}: ${runs.length} runs`;
}

function headerPart({report}) {
    const {runs, gpus} = report;
    const models = new Map();
    for (const gpu of gpus)
        models.set(gpu.name ?? "GPU", (models.get(gpu.name ?? "GPU") ?? 0) + 1);
    const hosts = new Set(runs.map(run => run.host)).size;
    const only = runs.length === 1 && runs[0];
    const facts = [...[...models].map(([name, count]) => `${count} × ${name}`),
                   hosts > 1 ? counted(hosts, "host") : runs[0].host, runStart(runs[0]),
                   ...(only ? [only.outcome, ...runLabels(only)] : [])];
    return element("header", element("h1", pageTitle(report)),
                   element("p.muted", facts.filter(Boolean).join(" · ")),
                   only && element("code.muted", only.command.join(" ")));
}

function tile(title, figure, caption) {
    return element("div.tile", element("span.muted.small", title), element("strong", figure),
                   element("span.muted.small", figure === UNKNOWN ? "not recorded" : caption));
}

// The headline begins with a share of the peak, or with FLOP/s if only those were counted.
function matrixTile(headline) {
    const [, figure, rest] = headline.match(/^(\S+(?: \w?FLOP\/s)?),? ?(.*)$/s);
    return tile("Matrix units", figure, rest.replace("the matrix units' ", ""));
}

function tilesPart({report, headlines}) {
    const {gpus, counts} = report;
    const each = gpus.length > 1 ? " of one GPU" : "";
    const error = figureText(report, "energy_error_share", "1");
    const partial = report.energy_complete ? "" : " · incomplete";
    return element(
        "div.tiles",
        tile("Time", quantity(report.recorded_s, "s"), headlines.Time.replace(/^.*?(?=rec)/, "")),
        tile("Energy", figureText(report, "energy_j", "J"),
             `${error} · ${quantity(report.energy_j / 3600, "Wh")}${partial}`),
        tile(`Mean power${each}`, quantity(report.power_w, "W"),
             report.max_power_w !== null && `peak ${quantity(report.max_power_w, "W")}`),
        tile("Busy", quantity(report.busy, "1"), headlines.Load?.replace(/^\S+ busy(; )?/, "")),
        headlines.Matrix ? matrixTile(headlines.Matrix) : [],
        counts.slice(0, 1).map(count => tile(
            count.name, `${quantity(count.per_s)}/s`,
            count.energy_j_per === null ? "" : `${quantity(count.energy_j_per, "J")} each`)));
}

function noticesPart({report, headlines, lengths}) {
    const shownElsewhere = ["Steady", "Time", "Energy", "Load", "Kernels", "Matrix"];
    const warnings = report.warnings.slice(0, WARNINGS_SHOWN_MAX);
    const unshown = lengths.warnings - warnings.length;
    const notices = [
        report.simulated && ["Simulated", "These figures come from no hardware."],
        ...warnings.map(warning => ["Warning", warning]),
        unshown > 0 && ["Warning", `and ${unshown} more`],
        ...Object.entries(headlines).filter(([title]) => !shownElsewhere.includes(title)),
    ].filter(Boolean);
    return notices.length > 0 && element("div.notices", notices.map(
        ([title, text]) => element("p", element("b", title), text)));
}
