// Ranges and kernels under the roofs of the GPU's peaks, on logarithmic axes.

const BOUNDS = new Map([
    ["compute", {text: "compute", colour: () => theme.line(0)}],
    ["memory", {text: "memory bandwidth", colour: () => theme.line(1)}],
    ["neither", {text: "neither peak", colour: () => theme.line(4)}],
    ["idle", {text: "idle", colour: () => theme.muted}],
    ["unknown", {text: "not known", colour: () => theme.muted}],
    ["unresolved", {text: "too short to tell", colour: () => theme.muted}],
]);
const BOUND_SHARE = 0.6; // as in ctl/figures/roofline/roofline.c
const LEAST_SHARE = 0.001;
const ROOFLINE_LABELS_MAX = 10;

function flopsText({flops_per_s: flops, flops_caveat: caveat}, text) {
    return flops === null || text === UNKNOWN ? UNKNOWN
         : {at_most: `≤ ${text}`, at_least: `≥ ${text}`, if_16_bits: `${text} if 16-bit`}[caveat] ?? text;
}

function isDoubtful(point) {
    return point.flops_caveat !== null || point.flops_per_byte === null;
}

// The next two functions each give a scale: which points it `holds`, the logarithms of a point's
// `place` across and up, those of the roofs, and its words.

// In shares of the two peaks, so that the ridge is at 1 on every GPU.
function shareScale() {
    const place = share => Math.log10(Math.min(Math.max(share, LEAST_SHARE), 1));
    return {
        // With next to nothing of either resource, their ratio means nothing.
        holds: ({bound, compute_share: compute, memory_share: memory}) =>
            bound !== "idle" && compute !== null && memory !== null &&
            Math.max(compute, memory) >= LEAST_SHARE,
        place: ({compute_share: compute, memory_share: memory}) =>
            [place(compute) - place(memory), place(compute)],
        memory: {log: 0, label: "peak memory bandwidth"}, computes: [{log: 0, label: "peak compute"}],
        unit: "1", up: "Share of peak compute",
        across: "Intensity: share of peak compute ÷ share of peak memory bandwidth",
    };
}

// In FLOP/s and FLOP/byte. With several models of GPU, the roofs are those of the first.
function realScale(roofs) {
    const own = roofs.filter(roof => roof.model === roofs[0].model).map(({name, peak, unit}) =>
        ({unit, log: Math.log10(peak), label: `${name}: ${quantity(peak, unit)}`}));
    const clamped = (value, least, most) => Math.log10(Math.min(Math.max(value, least), most));
    return {
        holds: point => point.bound !== "idle" && point.flops_per_s > 0 && point.bytes_per_s !== null,
        // Where traffic is too slight to tell, the point stands at the least intensity it can have.
        place: ({flops_per_byte: intensity, flops_per_s: flops, ...point}) => [
            clamped(intensity ?? flops / (point.bytes_per_s + point.bytes_error_per_s), 1e-2, 5e4),
            clamped(flops, 1e9, 1e18)],
        memory: own.find(roof => roof.unit === "B/s"),
        computes: own.filter(roof => roof.unit !== "B/s"),
        unit: "FLOP/s", up: own.length > 0 ? `Roofs of ${roofs[0].model}` : "Speed",
        across: "Intensity: FLOP for each byte of device memory traffic",
    };
}

class Roofline {
    constructor(model, view, scale) {
        this.view = view;
        this.scale = scale;
        this.points = model.report.roofline.filter(scale.holds).sort((a, b) => b.measured_s - a.measured_s);
        this.surface = new Surface(view, 400, "Roofline of ranges and kernels");
        const {canvas} = this.surface;
        for (const type of ["pointermove", "pointerup"])
            canvas.addEventListener(type, event => showTip(event.clientX, event.clientY, this.describe(event)));
        canvas.addEventListener("pointerleave", event => event.pointerType === "touch" || showTip());
        canvas.addEventListener("click", event => view.toggle(this.find(event)?.name ?? null));
        view.listen(() => this.draw());

        const bounds = new Set(this.points.map(point => point.bound));
        const present = [...BOUNDS].filter(([bound]) => bounds.has(bound));
        this.element = element("div", canvas, element(
            "div.bar.legend.muted.small", "Bound by",
            present.map(([, {text, colour}]) => element("span", swatch(colour), text)),
            ["◆ range", "● kernel", "Size: time"].map(text => element("span", text)),
            scale.unit !== "1" && this.points.some(isDoubtful) &&
                element("span", "Dashed: a bound, or of assumed precision")));
    }

    // Powers of ten that hold every point, every roof, and the ridges.
    layOut() {
        const {surface, scale: {place, memory, computes, unit}} = this;
        const logs = this.points.map(place);
        const ridges = memory ? computes.map(roof => roof.log - memory.log) : [];
        this.left = Math.floor(Math.min(...ridges.map(x => x - 1), ...logs.map(([x]) => x - 0.1)));
        this.right = Math.ceil(Math.max(...ridges.map(x => x + 1), ...logs.map(([x]) => x + 0.1)));
        const heights = [...computes.map(roof => roof.log), ...logs.map(([, y]) => y)];
        this.high = Math.max(...heights);
        this.low = Math.floor(Math.min(this.high - 1, ...heights));
        this.bottom = surface.height - 44;
        this.edge = unit === "1" ? 56 : 92;
        const width = surface.width - this.edge - 20;
        this.x = log => this.edge + (log - this.left) / (this.right - this.left) * width;
        this.y = log => 24 + (this.high - log) / (this.high - this.low) * (this.bottom - 24);
        this.places = this.points.map((point, i) => ({
            point, x: this.x(logs[i][0]), y: this.y(logs[i][1]),
            radius: 3 + 10 * Math.sqrt(point.measured_s / this.points[0].measured_s || 0)}));
    }

    drawGrid() {
        const {surface, scale, x, y} = this;
        for (let log = this.left; log <= this.right; log++) {
            surface.line(x(log), y(this.high), x(log), this.bottom, theme.rule);
            surface.write(quantity(10 ** log), x(log), this.bottom + 16, theme.muted,
                          {align: "center"});
        }
        for (let log = this.low; log <= this.high; log++) {
            surface.line(x(this.left), y(log), x(this.right), y(log), theme.rule);
            surface.write(tickLabel(10 ** log, scale.unit), this.edge - 10, y(log), theme.muted,
                          {align: "right"});
        }
        surface.write(printable(scale.up), 0, 6, theme.muted);
        surface.write(scale.across, surface.width / 2, surface.height - 9, theme.muted,
                      {align: "center", room: surface.width});
    }

    // One side of a roof, and the band beneath it in which that resource is the bound.
    drawSide(bound, [x0, y0], [x1, y1]) {
        const {surface: {pen, width}, x, y} = this;
        const drop = Math.log10(BOUND_SHARE);
        pen.save();
        pen.beginPath();
        pen.rect(0, 0, width, this.bottom);
        pen.clip();
        pen.fillStyle = pen.strokeStyle = BOUNDS.get(bound).colour();
        pen.beginPath();
        pen.moveTo(x(x0), y(y0));
        pen.lineTo(x(x1), y(y1));
        pen.lineWidth = 2;
        pen.stroke();
        pen.lineTo(x(x1), y(y1 + drop));
        pen.lineTo(x(x0), y(y0 + drop));
        pen.globalAlpha = 0.1;
        pen.fill();
        pen.restore();
    }

    // Of roofs that all but coincide, the later ones get their labels beneath.
    drawRoofs() {
        const {surface, scale: {memory, computes}, x, y} = this;
        let labelled = -Infinity;
        for (const {log, label} of computes) {
            this.drawSide("compute", [memory ? log - memory.log : this.left, log], [this.right, log]);
            labelled = y(log) - 9 < labelled + 14 ? Math.max(y(log) + 10, labelled + 14) : y(log) - 9;
            surface.write(label, x(this.right), labelled, theme.line(0), {align: "right"});
        }
        if (!memory)
            return;

        const ridge = Math.min(this.high - memory.log, this.right);
        const foot = Math.max(this.left, this.low - memory.log);
        this.drawSide("memory", [this.left, this.left + memory.log], [ridge, ridge + memory.log]);
        surface.pen.save();
        surface.pen.translate(x((foot + ridge) / 2), y((foot + ridge) / 2 + memory.log));
        surface.pen.rotate(Math.atan2(y(1) - y(0), x(1) - x(0)));
        surface.write(memory.label, 0, -10, theme.line(1), {align: "center"});
        surface.pen.restore();
    }

    drawPoint({point, x, y, radius}) {
        const {pen} = this.surface;
        const faded = this.view.chosen !== null && this.view.chosen !== point.name;
        pen.beginPath();
        if (point.kind === "kernel")
            pen.arc(x, y, radius, 0, 2 * Math.PI);
        else
            for (const [right, down] of [[1, 0], [0, 1], [-1, 0], [0, -1]])
                pen.lineTo(x + 1.25 * right * radius, y + 1.25 * down * radius);
        pen.closePath();
        pen.fillStyle = pen.strokeStyle = BOUNDS.get(point.bound).colour();
        pen.globalAlpha = faded ? 0.25 : 1;
        pen.lineWidth = 1.2;
        const doubtful = this.scale.unit !== "1" && isDoubtful(point);
        pen.setLineDash(doubtful ? [3, 2] : []);
        pen.stroke();
        pen.setLineDash([]);
        pen.globalAlpha *= point.bound === "unresolved" ? 0.08 : doubtful ? 0.25 : 0.55;
        pen.fill();
        pen.globalAlpha = 1;
    }

    // Names the largest points, on whichever side is free.
    drawLabels() {
        const {surface} = this;
        const wanted = this.places.filter(
            ({point}, i) => this.view.chosen === null ? i < ROOFLINE_LABELS_MAX
                                                      : point.name === this.view.chosen);
        const taken = wanted.map(({x, y, radius}) => ({x, y, across: radius, up: radius}));
        for (const {point, x, y, radius} of wanted) {
            const label = this.view.model.shortName(point.name);
            const across = Math.min(surface.pen.measureText(label).width, 200) / 2 + 1;
            const [side, level] = [1.25 * radius + 4 + across, 1.25 * radius + 9];
            const box = [[side, 0], [-side, 0], [0, level], [side, level], [-side, level]]
                .map(([right, down]) => ({x: x + right, y: y + down, across, up: 7}))
                .find(each => each.x > this.edge + across && each.x < surface.width - across &&
                      !taken.some(other => Math.abs(other.x - each.x) < other.across + across &&
                                           Math.abs(other.y - each.y) < other.up + each.up));
            if (box) {
                taken.push(box);
                surface.write(label, box.x, box.y, theme.text,
                              {align: "center", room: 200});
            }
        }
    }

    draw() {
        this.surface.begin();
        this.layOut();
        this.drawGrid();
        this.drawRoofs();
        this.places.forEach(place => this.drawPoint(place));
        this.drawLabels();
    }

    // The smallest point under the pointer, since it is drawn last.
    find(event) {
        return this.places?.findLast(({x, y, radius}) =>
            Math.hypot(x - event.offsetX, y - event.offsetY) <= radius + 2)?.point;
    }

    describe(event) {
        const point = this.find(event);
        return point && [
            point.name, `Bound by: ${BOUNDS.get(point.bound).text}`,
            ...point.flops_per_byte > 0 ? [
                `${flopsText(point, quantity(point.flops_per_s, "FLOP/s"))} and ` +
                `${quantity(point.bytes_per_s, "B/s")}: ${quantity(point.flops_per_byte)} FLOP/B`] : [],
            (point.compute_caveat ? "≥ " : "") +
                `${quantity(point.compute_share, "1")} of peak compute, ` +
                `${quantity(point.memory_share, "1")} of peak memory bandwidth, ` +
                `for ${quantity(point.measured_s, "s")}`];
    }
}

function rooflineTable(model, view) {
    const onHost = model.report.roofline.some(point => point.basis === "host");
    const scale = [realScale(model.report.roofs), shareScale()].find(
        each => model.report.roofline.some(each.holds));
    return {
        title: "Roofline", items: model.report.roofline, sortBy: "Time", ...namedChoice(view),
        figure: scale && new Roofline(model, view, scale).element,
        columns: reportColumns(model, "roofline"),
        note: "Counters are of the whole GPU. Work that fills less than two thirds of its " +
            "samples is placed by its repeats, if it has enough; a shorter --counter-interval " +
            "resolves more. " +
            (onHost ? "Ranges are measured in host time and over all GPUs, which holds only if " +
                 "they synchronise; tracing kernels removes that need."
                    : "A range is measured while the kernels that it launched ran."),
    };
}
