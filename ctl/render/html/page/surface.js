// A canvas as wide as its parent, in CSS pixels. Those of the timeline have labels in a gutter on
// the left, and the view's time across the rest.

const CLOCK_STEPS_S = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const LABEL_LENGTH_MAX = 300;

function gutterWidth() {
    return innerWidth < 700 ? 64 : 124;
}

class Surface {
    constructor(view, height, label) {
        this.view = view;
        this.height = height;
        this.canvas = element("canvas");
        this.canvas.setAttribute("role", "img");
        this.canvas.ariaLabel = printable(label);
        this.pen = this.canvas.getContext("2d");
    }

    // Clears the canvas, and fits it to its parent.
    begin() {
        const {canvas, pen} = this;
        canvas.style.height = `${this.height}px`;
        this.width = canvas.clientWidth;
        this.left = gutterWidth();
        canvas.width = Math.round(this.width * devicePixelRatio);
        canvas.height = Math.round(this.height * devicePixelRatio);
        pen.scale(devicePixelRatio, devicePixelRatio);
        pen.font = theme.font;
        pen.textBaseline = "middle";
    }

    // What is drawn from now on stays out of the gutter.
    clip() {
        this.pen.beginPath();
        this.pen.rect(this.left, 0, this.width, this.height);
        this.pen.clip();
    }

    get secondsPerPixel() {
        return this.view.span / Math.max(this.width - this.left, 1);
    }

    x(time) {
        return this.left + (time - this.view.from) / this.secondsPerPixel;
    }

    timeAt(event) {
        const x = event.clientX - this.canvas.getBoundingClientRect().left;
        return this.view.from + (x - this.left) * this.secondsPerPixel;
    }

    // Calls `draw(block, left, width)` for the visible blocks that pass `wanted`, at most about
    // once for each pixel.
    eachBlock(row, draw, wanted = () => true) {
        let reached = -Infinity;
        for (const block of blocksBetween(row, this.view.from, this.view.to)) {
            const left = Math.max(this.x(block.start), this.left - 1);
            const right = Math.min(this.x(block.end), this.width + 1);
            if (right > reached && wanted(block)) {
                draw(block, left, Math.max(right - left, 1));
                reached = Math.max(right, left + 1);
            }
        }
    }

    // The block at a time, else one within a few pixels.
    blockAt(row, time) {
        const slack = 3 * this.secondsPerPixel;
        return blocksBetween(row, time, time).at(-1) ??
            blocksBetween(row, time - slack, time + slack)[0];
    }

    line(x1, y1, x2, y2, colour, dashes = []) {
        const {pen} = this;
        pen.strokeStyle = colour;
        pen.lineWidth = 1;
        pen.setLineDash(dashes);
        pen.beginPath();
        pen.moveTo(Math.round(x1) + 0.5, Math.round(y1) + 0.5);
        pen.lineTo(Math.round(x2) + 0.5, Math.round(y2) + 0.5);
        pen.stroke();
        pen.setLineDash([]);
    }

    // Writes as much of the text as fits in `room`, and gives its width.
    write(text, x, y, colour, {align = "left", room = Infinity} = {}) {
        const {pen} = this;
        let length = Math.min(text.length, LABEL_LENGTH_MAX);
        let shown, width;
        for (;; length = Math.min(length - 1, Math.ceil(length * room / width))) {
            if (length < Math.min(text.length, 3))
                return 0;
            shown = printable(this.view.model.names.shorten(text, length));
            width = pen.measureText(shown).width;
            if (width <= room || length <= 0)
                break;
        }
        pen.fillStyle = colour;
        pen.textAlign = align;
        pen.fillText(shown, x, y);
        return width;
    }

    // Round times across the view, and their labels.
    ticks() {
        const least = 110 * this.secondsPerPixel;
        const step = least <= 10 ? roundStep(least)
            : CLOCK_STEPS_S.find(each => each >= least) ?? 86400 * roundStep(least / 86400);
        const decimals = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
        const first = Math.ceil(this.view.from / step);
        const count = Math.max(Math.floor(this.view.to / step) - first + 1, 0);
        return Array.from({length: count}, (_, i) => (first + i) * step).map(time => ({
            x: this.x(time), label: clockTime(time, decimals).replace(/(?<=\D)(00[hms])+$/, "")}));
    }
}
