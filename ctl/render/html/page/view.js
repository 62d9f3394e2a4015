// What the reader is looking at: a stretch of time, some plots, and perhaps one name, GPU or item.

const SPAN_MIN_S = 1e-6;

// The evidence for these findings is how one GPU differs from the others.
const KINDS_ACROSS_GPUS = ["hang", "straggler", "unused_gpu"];

class View {
    constructor(model) {
        this.model = model;
        const extent = (from, to) => [Math.min(...model.spans.map(span => span[from])),
                                      Math.max(...model.spans.map(span => span[to]))];
        [this.least, this.most] = extent("from", "to");
        this.most = Math.max(this.most, this.least + SPAN_MIN_S);
        this.recorded = extent("first", "last");
        this.printing = false;
        this.listeners = [];
        this.reset();
    }

    reset() {
        this.chosen = null; // the name whose instances stand out
        this.gpu = null;    // the place of the only one to draw
        this.item = null;   // the finding, or the row of a table, whose moment is marked
        this.toggled = new Set(); // the keys of the plots that are on or off against their default

        // A run may wait paused for hours before the seconds that matter.
        const [first, last] = this.recorded;
        const margin = (last - first) / 16;
        this.show(Math.max(first - margin, this.least), Math.min(last + margin, this.most));
    }

    get span() {
        return this.to - this.from;
    }

    listen(listener) {
        this.listeners.push(listener);
    }

    // Listeners hear of any number of changes once a frame.
    changed() {
        this.frame ??= requestAnimationFrame(() => this.tell());
    }

    tell() {
        cancelAnimationFrame(this.frame);
        this.frame = null;
        this.listeners.forEach(listener => listener());
    }

    show(from, to) {
        const span = Math.min(Math.max(to - from, SPAN_MIN_S), this.most - this.least);
        this.from = Math.min(Math.max(from, this.least), this.most - span);
        this.to = this.from + span;
        this.changed();
    }

    showAll() {
        this.show(this.least, this.most);
    }

    // Shows a stretch that the reader has picked by hand.
    select(from, to) {
        this.item = null;
        this.show(from, to);
    }

    // Multiplies the span, and keeps `pivot` where it is.
    zoom(factor, pivot = (this.from + this.to) / 2) {
        factor = Math.max(factor, SPAN_MIN_S / this.span);
        this.show(pivot - (pivot - this.from) * factor, pivot + (this.to - pivot) * factor);
    }

    pan(seconds) {
        this.show(this.from + seconds, this.to + seconds);
    }

    // Picks out a range or kernel in the timeline, or lets go of it.
    toggle(name) {
        this.chosen = name === this.chosen ? null : name;
        this.item = null;
        this.changed();
    }

    toggleGpu(place) {
        this.gpu = this.gpu === place ? null : place;
        this.changed();
    }

    togglePlot(key) {
        if (!this.toggled.delete(key))
            this.toggled.add(key);
        this.changed();
    }

    // Whether a row of the drawing has to do with the chosen GPU: it is that GPU's own, or belongs
    // to a run of that GPU, and not to a process that uses only other GPUs.
    includes(row) {
        const {model} = this;
        const gpu = model.report.gpus[this.gpu];
        if (!gpu)
            return true;
        if (row.device !== null)
            return model.gpuPlace(row) === this.gpu;
        return model.processGpus.get(`${row.run} ${row.pid}`)?.includes(this.gpu) ??
            gpu.runs.includes(model.report.runs[row.run].ref);
    }

    // Marks an item's moment, and brings it before the reader with its surroundings. A finding about
    // one GPU chooses that GPU. Other items let go of a chosen GPU that is not theirs.
    visit(item) {
        const {model} = this;
        const {start, end, run} = item.moment;
        const margin = 2 * (end - start) || (model.spans[run].to - model.spans[run].from) / 40;
        const gpu = model.gpuPlaceOf(item);
        const choosesGpu = model.report.findings.includes(item) && model.report.gpus.length > 1 &&
            !KINDS_ACROSS_GPUS.includes(item.kind);
        this.beforeVisit?.();
        this.item = item;
        this.chosen = isInstance(item) ? item.name : null;
        this.gpu = choosesGpu || gpu === this.gpu ? gpu : null;
        evidencePlots(item).forEach(key => this.toggled.delete(key));
        this.show(Math.max(start - margin, this.least), Math.min(end + margin, this.most));
        this.tell();
        document.getElementById("timeline").scrollIntoView({block: "start"});
    }
}
