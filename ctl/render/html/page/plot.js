// One metric, value or count over time, with a line for each GPU or process.

const PLOT_MARGIN = 7;
const READINGS_SHOWN_MAX = 8;

// Calls `visit(index)` for the points in view, and the one beyond each edge if a line leads there.
function eachPoint(row, view, visit) {
    let first = countBefore(row, view.from);
    let end = countBefore(row, view.to + 1e-9);
    first -= Boolean(row.joined[first]);
    end += Boolean(row.joined[end]);
    for (let index = first; index < end; index++)
        visit(index);
}

class Plot {
    // `limits` are rows to draw dashed, and `height` is in pixels.
    constructor({model, view, overlay}, name, rows, limits, height) {
        Object.assign(this, {model, view, overlay, rows, limits});
        this.unit = rows[0].kind === "metric" ? rows[0].unit : "";
        this.surface = new Surface(view, height, `${name} over time`);
        this.readout = element("span.muted");
        const title = element("div.plot-title", element("b", name), this.readout);
        this.element = element("div.plot", title, this.surface.canvas);
        this.gaps = overlay.gaps.map(gaps => this.ownGaps(gaps));
    }

    // Those of a row of gaps in which one of these lines is absent.
    ownGaps(gaps) {
        const rows = this.rows.filter(row => row.kind === "metric" && row.run === gaps.run &&
                                             (gaps.gpu ?? row.gpu) === row.gpu);
        const blocks = gaps.blocks.filter(({start, end}) => rows.some(row =>
            [0.1, 0.5, 0.9].every(part => pointNear(row, start + part * (end - start), 0) < 0)));
        return {blocks, starts: blocks.map(block => block.start)};
    }

    get shownRows() {
        const {gpu} = this.view;
        return this.rows.filter(
            row => gpu === null || row.gpu === null || this.model.gpuPlace(row) === gpu);
    }

    colour(row) {
        return theme.line(row.gpu === null ? this.rows.indexOf(row) : this.model.gpuPlace(row));
    }

    // The least and greatest value in view.
    extremes(rows) {
        let low = Infinity;
        let high = -Infinity;
        for (const row of rows)
            eachPoint(row, this.view, index => {
                low = Math.min(low, row.values[index]);
                high = Math.max(high, row.values[index]);
            });
        return [low, high];
    }

    // Round values for the axis. Temperatures and applications' values need not start from zero.
    levels() {
        let [low, high] = this.extremes([...this.rows, ...this.limits]);
        if (this.unit !== "°C" && this.rows[0].kind !== "value" || !(low < high))
            [low, high] = [Math.min(low, 0), Math.max(high, this.unit === "1" ? 1 : 0)];
        high = high > low ? high : 1;

        const base = this.unit === "B" ? 1024 ** Math.floor(Math.log2(Math.max(high, 1)) / 10) : 1;
        const parts = Math.floor(this.surface.height / 25);
        const step = base * roundStep((high / parts - low / parts) / base);
        const first = Math.floor(low / step);
        const count = Math.min(Math.ceil(high / step - 1e-9) - first + 1, 8);
        return count >= 2 ? Array.from({length: count}, (_, i) => (first + i) * step) : [low, high];
    }

    // The points in view as unbroken runs of {x, top, bottom}. Those within `width` pixels become
    // one, which spans their extremes.
    trace(row, y, width) {
        const runs = [];
        eachPoint(row, this.view, index => {
            const [x, level] = [this.surface.x(row.starts[index]), y(row.values[index])];
            if (runs.length === 0 || !row.joined[index])
                runs.push([]);
            const last = runs.at(-1).at(-1);
            if (last && x - last.x < width)
                [last.top, last.bottom] = [Math.min(last.top, level), Math.max(last.bottom, level)];
            else
                runs.at(-1).push({x, top: level, bottom: level});
        });
        return runs;
    }

    // A line with more points than pixels would blot out the others, so it becomes a pale band
    // between its lowest and highest readings.
    drawLine(row, y, colour, dashes = []) {
        const {surface, view} = this;
        const {pen} = surface;
        const dense = countBefore(row, view.to) - countBefore(row, view.from) > surface.width;
        pen.beginPath();
        for (const run of this.trace(row, y, dense ? 2.5 : 0)) {
            pen.moveTo(run[0].x - (run.length === 1), run[0].bottom);
            run.forEach(point => pen.lineTo(point.x, point.top));
            if (dense)
                run.reverse().forEach(point => pen.lineTo(point.x, point.bottom));
        }
        pen.fillStyle = pen.strokeStyle = colour;
        pen.globalAlpha = 0.3 / this.shownRows.length;
        if (dense)
            pen.fill();
        pen.globalAlpha = this.shownRows.length > 2 ? 0.8 : 1;
        pen.lineWidth = dense || dashes.length > 0 ? 1 : 1.4;
        pen.lineJoin = pen.lineCap = "round";
        pen.setLineDash(dashes);
        pen.stroke();
        pen.globalAlpha = 1;
    }

    draw() {
        const {surface, overlay} = this;
        surface.begin();
        const levels = this.levels();
        const [low, high] = [levels[0], levels.at(-1)];
        const bottom = surface.height - PLOT_MARGIN;
        const y = value => bottom - (value - low) / (high - low) * (bottom - PLOT_MARGIN);
        for (const level of levels) {
            surface.line(surface.left, y(level), surface.width, y(level), theme.rule);
            surface.write(tickLabel(level, this.unit), surface.left - 8, y(level), theme.muted,
                          {align: "right", room: surface.left - 8});
        }

        surface.clip();
        overlay.drawBands(surface);
        overlay.hatch(surface, overlay.pauses, theme.muted);
        overlay.hatch(surface, this.gaps, theme.gap);
        overlay.drawInstants(surface);
        for (const row of this.limits)
            this.drawLine(row, y, theme.muted, [5, 4]);
        for (const row of this.shownRows)
            this.drawLine(row, y, this.colour(row));

        const [least, most] = this.extremes(this.shownRows).map(end => quantity(end, this.unit));
        this.resting = (least === most ? least : `${least} to ${most}`) +
            (this.limits.length > 0 ? " · dashed: the limit" : "");
        this.point(null);
    }

    // Words each line's reading at that time, or with null the extremes in view.
    point(time) {
        const slack = 3 * this.surface.secondsPerPixel;
        const readings = time === null ? [] : this.shownRows.flatMap(row => {
            const near = pointNear(row, time, slack);
            return near < 0 ? [] : [{row, value: row.values[near]}];
        });
        fill(this.readout, time === null ? [this.resting]
            : readings.slice(0, READINGS_SHOWN_MAX).flatMap(({row, value}) => [
                swatch(() => this.colour(row)), `${quantity(value, this.unit)}\u2003`]));
    }
}
