// What the reader is looking at: a stretch of time, some plots, and perhaps one name, GPU or item.

const SPAN_MIN_S = 1e-6;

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
    // to a run of that GPU as a whole.
    includes(row) {
        const gpu = this.model.report.gpus[this.gpu];
        return !gpu || (row.device !== null ? this.model.gpuPlace(row) === this.gpu
                                            : gpu.runs.includes(this.model.report.runs[row.run].ref));
    }

    // Marks an item's moment, and brings it before the reader with its surroundings.
    visit(item, name = null) {
        const {start, end} = item.moment;
        const margin = 2 * (end - start) || (this.most - this.least) / 40;
        const gpu = this.model.gpuPlaceOf(item);
        this.beforeVisit?.();
        this.item = item;
        this.chosen = name;
        this.gpu = item.advice !== undefined && this.model.report.gpus.length > 1 ? gpu
                 : gpu === this.gpu ? gpu : null;
        this.show(Math.max(start - margin, this.least), Math.min(end + margin, this.most));
        this.tell();
        document.getElementById("timeline").scrollIntoView({block: "start"});
    }
}
