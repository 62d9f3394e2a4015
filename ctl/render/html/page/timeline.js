// The timeline's section: the axis, the lanes, and the plots that the reader has switched on.

// These are shown at first, in this order, along with throttling that took place and a few values.
const MAIN_METRICS = ["power", "busy", "compute.throughput", "memory.throughput",
                      "memory.used", "temperature", "clock"];
const MAIN_VALUES_MAX = 2;
const CHIP_LENGTH_MAX = 32;

// These run on through pauses, and are not always believed, so they are not the report's joules.
const RAW_COUNTERS = ["energy", "cpu.energy"];

function subjectName(row) {
    if (row.kind !== "metric")
        return row.kind === "count" ? `${row.name} (total)` : row.name;
    const name = row.name.replace(/^([\w.]+) of \d+.*$/s, "$1");
    return RAW_COUNTERS.includes(name) ? `${name} (raw counter)` : name;
}

// The rows of points, gathered by what they measure.
function plotSubjects(model) {
    const subjects = new Map();
    for (const row of model.rowsOf("metric", "value", "count")) {
        const name = subjectName(row);
        const key = `${row.kind} ${name}`;
        if (!subjects.has(key))
            subjects.set(key, {key, name, kind: row.kind, rows: []});
        subjects.get(key).rows.push(row);
    }

    let values = 0;
    for (const subject of subjects.values()) {
        const main = subject.kind === "metric" ? MAIN_METRICS.indexOf(subject.name) : -1;
        const throttled = subject.name.startsWith("throttle.") &&
            subject.rows.some(row => row.values.some(value => value > 0));
        subject.isMain = main >= 0 || throttled ||
            subject.kind === "value" && values++ < MAIN_VALUES_MAX;
        subject.rank = main >= 0 ? main : MAIN_METRICS.length + !subject.isMain;
    }
    const sorted = [...subjects.values()].sort((a, b) => a.rank - b.rank);
    if (sorted.length > 0)
        sorted[0].isMain = true;
    return sorted;
}

class Timeline {
    constructor(model, view) {
        Object.assign(this, {model, view, plots: []});
        this.overlay = new Overlay(model, view);
        this.lanes = new Lanes(model, view, this.overlay);
        this.stretch = new Stretch(model, view);
        this.subjects = plotSubjects(model);
        this.subjectNames = new Names(this.subjects.map(subject => subject.name));
        this.plotArea = element("div");
        this.range = element("span.muted.small");
        this.range.id = "in-view";
        this.detail = element("p.muted.small");
        this.cursor = Object.assign(element("div.cursor"), {hidden: true});

        this.stage = element("div.stage", this.overlay.axis.canvas, this.lanes.element,
                             this.plotArea, this.cursor);
        this.stage.role = "application";
        this.stage.ariaLabel = "Timeline. The keys + and - zoom, the arrows pan, and Shift with " +
            "the arrows reads values.";
        attachPointer(this.stage, view, this);
        attachKeys(this.stage, view, this);
        this.section = section(
            "Timeline",
            [this.range, this.lanes.toggle,
             button("←", () => view.pan(-view.span / 2), "Earlier"),
             button("→", () => view.pan(view.span / 2), "Later"),
             button("−", () => view.zoom(2), "Zoom out"),
             button("+", () => view.zoom(0.5), "Zoom in"), button("All", () => view.showAll())],
            evidencePart(model, view), this.stretch.element, new Stacks(model, view).element,
            this.legend(), this.overlay.key(), this.stage,
            element("div.bar.chips.plots", this.subjects.map(each => this.chip(each))),
            element("p.muted.small.help", "Drag to select a stretch, Ctrl+scroll to zoom, " +
                "Shift+drag to pan, double-click for all. Click a range to pick out its " +
                "instances. Shift with the arrow keys reads values, and so does a tap."),
            this.detail);
        view.listen(() => this.draw());
    }

    legend() {
        const {model, view} = this;
        const {gpus} = model.report;
        return element("div.bar.chips.gpus", (gpus.length > 1 ? gpus : []).map((gpu, place) => {
            const label = model.gpuLabel(gpu);
            const made = button(model.names.shorten(label, CHIP_LENGTH_MAX), () => view.toggleGpu(place));
            made.title = printable(`Draw only ${label}`);
            made.prepend(swatch(() => theme.line(place)));
            view.listen(() => made.ariaPressed = view.gpu === place);
            return made;
        }));
    }

    isEvidence(subject) {
        return evidencePlots(this.view.item).includes(subject.key);
    }

    isShown(subject) {
        return (subject.isMain || this.isEvidence(subject)) !== this.view.toggled.has(subject.key);
    }

    chip(subject) {
        const made = button(this.subjectNames.shorten(subject.name, NAME_LENGTH_MAX),
                            () => this.view.togglePlot(subject.key));
        this.view.listen(() => made.ariaPressed = this.isShown(subject));
        return made;
    }

    makePlot({name, kind, rows}) {
        const isPower = kind === "metric" && name === "power";
        const limits = this.model.rowsOf("metric")
            .filter(row => isPower && row.name === "power.limit" && row.starts.length > 1);
        const height = isPower ? 132 : name.startsWith("throttle.") ? 40 : 76;
        return new Plot(this, this.subjectNames.shorten(name, NAME_LENGTH_MAX), rows, limits, height);
    }

    draw() {
        const {view, model} = this;
        const plots = this.subjects.filter(subject => this.isShown(subject))
            .sort((a, b) => this.isEvidence(b) - this.isEvidence(a))
            .map(subject => subject.plot ??= this.makePlot(subject));
        if (plots.length !== this.plots.length || plots.some((plot, i) => plot !== this.plots[i]))
            fill(this.plotArea, plots.map(plot => plot.element));
        this.plots = plots;

        this.section.style.setProperty("--gutter", `${gutterWidth()}px`);
        this.overlay.drawAxis();
        this.lanes.draw();
        this.plots.forEach(plot => plot.draw(this.spot?.time ?? null));

        const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(view.span)), 0), 9);
        fill(this.range, [clockTime(view.from, decimals), " to ", clockTime(view.to, decimals)]);
        const grain = model.rows.reduce((most, row) => Math.max(most, row.grain), 0) / 1e9;
        fill(this.detail, [
            grain > 0 && `Thinned to fit: of any ${quantity(grain, "s")}, the lowest and highest ` +
                "reading remain, and shorter ranges may be merged. For more detail, export a " +
                "part with --from and --to. ",
            model.drawing.lacks_rows && "There were too many rows to draw them all. ",
            view.printing && this.lanes.unshown > 0 &&
                `${counted(this.lanes.unshown, "row")} of the timeline did not fit on paper.`]);
    }

    // The rest serves gestures.js.

    spotAt(event) {
        const below = each => event.clientY >= each.element.getBoundingClientRect().top;
        const onAxis = event.clientY < this.overlay.axis.canvas.getBoundingClientRect().bottom;
        const plot = this.plots.findLastIndex(below);
        const level = onAxis ? 0 : 1 + (plot >= 0 ? this.lanes.rows.length + plot
                                                  : this.lanes.indexAt(event));
        return {time: this.overlay.axis.timeAt(event), level};
    }

    // The row or the plot at a spot; neither on the axis.
    partsAt({level}) {
        return {row: this.lanes.rows[level - 1], plot: this.plots[level - 1 - this.lanes.rows.length]};
    }

    // Sideways, this goes to the next block or reading, and at least a pixel.
    spotBeside(spot, across, down) {
        const level = Math.min(Math.max(spot.level + down, 0),
                               this.lanes.rows.length + this.plots.length);
        const {row, plot} = this.partsAt({level});
        if (across === 0)
            return {time: spot.time, level};
        const pixel = this.overlay.axis.secondsPerPixel;
        const rows = row ? [row] : plot?.shownRows ?? this.overlay.shown;
        const beyond = spot.time + across * (plot ? 5 : 1) * pixel;
        const times = rows.flatMap(each => each.starts[countBefore(each, beyond) - (across < 0)] ?? []);
        const nearest = times.reduce((a, b) => across * (b - a) < 0 ? b : a, times[0]);
        return {time: nearest ?? spot.time, level};
    }

    cover(from, to) {
        const {axis} = this.overlay;
        const [left, right] = [Math.min(from, to), Math.max(from, to)]
            .map(time => Math.min(Math.max(axis.x(time), axis.left), axis.width));
        this.cursor.hidden = false;
        this.cursor.style.left = `${left}px`;
        this.cursor.style.width = `${right - left}px`;
    }

    select(one, other) {
        const inView = time => Math.min(Math.max(time, this.view.from), this.view.to);
        this.view.select(...this.stretch.snap(inView(Math.min(one, other)), inView(Math.max(one, other))));
    }

    pick(spot) {
        const {row} = this.partsAt(spot);
        const block = row && this.lanes.surface.blockAt(row, spot.time);
        if (row && row.kind !== "stack")
            this.view.toggle(block?.name ?? null);
    }

    // Words what is at a spot, or with null nothing. Without `y` it scrolls there first.
    point(spot, y) {
        this.spot = spot?.time >= this.view.from ? spot : null;
        this.plots.forEach(plot => plot.point(this.spot?.time ?? null));
        this.cursor.hidden = true;
        if (!this.spot)
            return showTip();

        const {axis} = this.overlay;
        const {row, plot} = this.partsAt(spot);
        const reveal = () => {
            const {canvas} = plot?.surface ?? axis;
            (row ? this.lanes.element : canvas).scrollIntoView({block: "nearest"});
            return row ? this.lanes.reveal(row) : canvas.getBoundingClientRect().bottom - 16;
        };
        const lines = row ? this.lanes.describe(row, spot.time)
            : plot ? plot.describe(spot.time) : this.overlay.describe(spot.time);
        this.cover(spot.time, spot.time);
        showTip(axis.canvas.getBoundingClientRect().left + axis.x(spot.time), y ?? reveal(),
                lines.length > 0 || y !== undefined ? lines : [`Nothing at ${clockTime(spot.time, 6)}`]);
    }
}
