// What the page opens with: how a job died and what slowed it, each of which leads to its evidence.

const ENDINGS_SHOWN_MAX = 8;

// The unit of a piece of evidence, by its key.
const EVIDENCE_UNITS = [
    [/bytes_per_s$|_read$/, "B/s"], [/bytes$/, "B"], [/_per_s$/, ""], [/_s$/, "s"], [/_j$/, "J"],
    [/_w$/, "W"], [/_hz$/, "Hz"], [/share$|busy$|_cpu$|_active$/, "1"],
];

function evidenceText([key, value]) {
    const unit = EVIDENCE_UNITS.find(([pattern]) => pattern.test(key))?.[1];
    const words = key.replace(/_bytes_per_s$|(?<!_per)_([sjw]|hz|bytes)$/, "").replaceAll("_", " ");
    return `${words}: ${typeof value === "number" && key !== "pid" ? quantity(value, unit) : value}`;
}

// The keys of the plots that show a finding or a death. While it is marked, they come first.
function evidencePlots(item) {
    const {kind, evidence = {}, memory_full: isFull} = item ?? {};
    const metrics = kind === "memory_growth" || isFull ? ["memory.used"]
        : kind === "throttled" ? [`throttle.${evidence.reason}`, "clock"]
        : kind === "no_matrix_units" ? ["matrix.active"]
        : kind === "fault" ? [evidence.cause] : [];
    return metrics.map(name => `metric ${name}`);
}

function findingCard(item, view) {
    const made = element(
        item.severity === "info" ? "div.finding.info" : "div.finding",
        element("b", item.kind?.replaceAll("_", " ") ?? "died"), element("p", item.text),
        item.advice && element("p.muted", item.advice));
    if (item.moment) {
        made.role = "link";
        made.title = "Show it in the timeline";
        attachChoice(made, () => view.visit(item));
    }
    return made;
}

function findingsPart({report, headlines}, view) {
    const unshown = report.endings.length - ENDINGS_SHOWN_MAX;
    const lines = [
        ...report.endings.slice(0, ENDINGS_SHOWN_MAX).map(ending => findingCard(ending, view)),
        unshown > 0 && element("p.muted", `and ${counted(unshown, "more death")}`),
        headlines.Steady && element("p.muted", headlines.Steady),
        report.bound && element("p", report.bound),
        ...report.findings.map(finding => findingCard(finding, view)),
    ].filter(Boolean);
    return lines.length > 0 && element("div.findings", lines);
}

// Whether an item's moment is the longest instance of a range, kernel, copy or call.
function isInstance(item) {
    return "max_s" in item;
}

function instanceText(item, model) {
    const rank = item.rank ?? item.max_rank ?? null;
    return `The longest ${model.displayName(item.name, NAME_LENGTH_MAX)}` +
        `${rank === null ? "" : `, on rank ${rank},`} took ${figureText(item, "max_s", "s")}.`;
}

// Above the timeline, says what its mark stands for.
function evidencePart(model, view) {
    const made = element("div");
    made.id = "evidence";
    view.listen(() => {
        const {item} = view;
        const {start, end} = item?.moment ?? {};
        const time = item && (start < end ? `${clockTime(start, 6)} to ${clockTime(end, 6)}`
                                          : clockTime(start, 6));
        fill(made, !item ? [] : [
            element("p", isInstance(item) ? instanceText(item, model) : item.text ?? item.kind),
            element("p.muted.small", [
                `Marked: ${time}`, ...Object.entries(item.evidence ?? {}).map(evidenceText),
            ].join(" · "))]);
    });
    return made;
}
