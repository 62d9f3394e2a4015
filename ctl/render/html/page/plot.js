// One metric, value or count over time, with a line for each GPU or process.

const PLOT_MARGIN = 7;
const TICKS_HEIGHT = 12;
const READINGS_IN_TITLE_MAX = 8;
const READINGS_IN_TIP_MAX = 64;
const LINE_LABEL_LENGTH_MAX = 24;
const BAND_COLUMN_WIDTH = 2.5;

// Calls `visit(index)` for the points in view. With `beyond`, or if there are none, it adds the one
// past each edge if a line leads there.
function eachPoint(row, view, beyond, visit) {
    let first = countBefore(row, view.from);
    let end = countBefore(row, view.to + 1e-9);
    if (beyond || first === end) {
        first -= Boolean(row.joined[first]);
        end += Boolean(row.joined[end]);
    }
    for (let index = first; index < end; index++)
        visit(index);
}

class Plot {
    // `limits` are rows to draw dashed, and `height` is in pixels.
    constructor({model, view, overlay}, name, rows, limits, height) {
        Object.assign(this, {model, view, overlay, name, rows, limits, height});
        this.unit = rows[0].kind === "metric" ? rows[0].unit : "";
        this.surface = new Surface(view, height, `${name} over time`);
        this.readout = element("span.muted");
        const title = element("div.plot-title", element("b", name), this.readout);
        this.element = element("div.plot", title, this.surface.canvas);
        this.gaps = model.rowsOf("gaps").map(gaps => this.ownGaps(gaps));
    }

    // Those of a row of gaps in which one of these lines is absent.
    ownGaps(gaps) {
        const rows = this.rows.filter(row => row.kind === "metric" && row.run === gaps.run &&
                                             (gaps.gpu ?? row.gpu) === row.gpu);
        return rowWith(gaps, ({start, end}) => rows.some(row =>
            [0.1, 0.5, 0.9].every(part => pointNear(row, start + part * (end - start), 0) < 0)));
    }

    shown(rows) {
        return rows.filter(row => this.view.includes(row));
    }

    get shownRows() {
        return this.shown(this.rows);
    }

    colour(row) {
        return theme.line(row.gpu === null ? this.rows.indexOf(row) : this.model.gpuPlace(row));
    }

    // The least and greatest value in view. `beyond` is as for eachPoint.
    extremes(rows, beyond) {
        let low = Infinity;
        let high = -Infinity;
        for (const row of rows)
            eachPoint(row, this.view, beyond, index => {
                low = Math.min(low, row.values[index]);
                high = Math.max(high, row.values[index]);
            });
        return [low, high];
    }

    // Round values for the axis. Temperatures and applications' values need not start from zero.
    levels() {
        let [low, high] = this.extremes(this.shown([...this.rows, ...this.limits]), true);
        if (this.unit !== "°C" && this.rows[0].kind !== "value" || !(low < high))
            [low, high] = [Math.min(low, 0), Math.max(high, this.unit === "1" ? 1 : 0)];
        high = high > low ? high : 1;

        const base = this.unit === "B" ? 1024 ** Math.floor(Math.log2(Math.max(high, 1)) / 10) : 1;
        const parts = Math.floor(this.height / 25);
        const step = base * roundStep((high / parts - low / parts) / base);
        const first = Math.floor(low / step);
        const count = Math.min(Math.ceil(high / step - 1e-9) - first + 1, 8);
        return count >= 2 ? Array.from({length: count}, (_, i) => (first + i) * step) : [low, high];
    }

    // The points in view as unbroken runs of columns. A column holds the points within `width`
    // pixels, from `x` to `endX`: its `first` and `last` level, and its `top` and `bottom`.
    trace(row, y, width) {
        const runs = [];
        eachPoint(row, this.view, true, index => {
            const [x, level] = [this.surface.x(row.starts[index]), y(row.values[index])];
            if (runs.length === 0 || !row.joined[index])
                runs.push([]);
            const column = runs.at(-1).at(-1);
            if (column && x - column.x < width)
                Object.assign(column, {endX: x, last: level, top: Math.min(column.top, level),
                                       bottom: Math.max(column.bottom, level)});
            else
                runs.at(-1).push({x, endX: x, first: level, last: level, top: level, bottom: level});
        });
        return runs;
    }

    // The corners of a run's upper or lower `side`. Between columns that lie apart there is only
    // the line from one reading to the next. A count's total stays level until it next rises.
    outline(run, side, width, isCount) {
        return run.flatMap((column, i) => {
            const [before, after] = [run[i - 1], run[i + 1]];
            const apart = (a, b) => a && b && b.x - a.endX > width;
            return [isCount && apart(before, column) && [column.x, before.last],
                    apart(before, column) && [column.x, column.first], [column.x, column[side]],
                    apart(column, after) && [column.endX, column[side]],
                    apart(column, after) && [column.endX, column.last]].filter(Boolean);
        });
    }

    // A line with more points than pixels would blot out the others, so it becomes a pale band
    // between its lowest and highest readings.
    drawLine(row, y, colour, crowd, dashes = []) {
        const {surface, view} = this;
        const {pen} = surface;
        const dense = countBefore(row, view.to) - countBefore(row, view.from) > surface.width;
        const width = dense ? BAND_COLUMN_WIDTH : 0;
        pen.beginPath();
        for (const run of this.trace(row, y, width)) {
            const side = name => this.outline(run, name, width, row.kind === "count");
            pen.moveTo(run[0].x - (run.length === 1), run[0].bottom);
            for (const [x, level] of dense ? [...side("top"), ...side("bottom").reverse()] : side("top"))
                pen.lineTo(x, level);
        }
        pen.fillStyle = pen.strokeStyle = colour;
        pen.globalAlpha = 0.3 / crowd;
        if (dense)
            pen.fill();
        pen.globalAlpha = crowd > 2 ? 0.8 : 1;
        pen.lineWidth = dense || dashes.length > 0 ? 1 : 1.4;
        pen.lineJoin = pen.lineCap = "round";
        pen.setLineDash(dashes);
        pen.stroke();
        pen.setLineDash([]);
        pen.globalAlpha = 1;
        return dense;
    }

    // `time` is that of the pointer, or null.
    draw(time) {
        const {surface, overlay} = this;

        // On paper the axis may be on another page, so each plot has the times beneath it.
        surface.height = this.height + (this.view.printing ? TICKS_HEIGHT : 0);
        surface.begin();
        for (const {x, label} of this.view.printing ? surface.ticks() : [])
            surface.write(label, x, this.height + TICKS_HEIGHT / 2, theme.muted,
                          {align: x > surface.width - 30 ? "right" : "center"});
        const levels = this.levels();
        const [low, high] = [levels[0], levels.at(-1)];
        const bottom = this.height - PLOT_MARGIN;
        const y = value => bottom - (value - low) / (high - low) * (bottom - PLOT_MARGIN);
        for (const level of levels) {
            surface.line(surface.left, y(level), surface.width, y(level), theme.rule);
            surface.write(tickLabel(level, this.unit), surface.left - 8, y(level), theme.muted,
                          {align: "right", room: surface.left - 8});
        }

        surface.clip();
        overlay.drawBands(surface);
        overlay.hatch(surface, overlay.pauses, theme.muted);
        overlay.hatch(surface, this.shown(this.gaps), theme.gap);
        overlay.drawInstants(surface);
        overlay.drawMark(surface);
        const [rows, limits] = [this.shownRows, this.shown(this.limits)];
        for (const row of limits)
            this.drawLine(row, y, theme.muted, rows.length, [5, 4]);
        const bands = rows.filter(row => this.drawLine(row, y, this.colour(row), rows.length));

        const [least, most] = this.extremes(rows, false).map(end => quantity(end, this.unit));
        this.resting = (least === most ? least : `${least} to ${most}`) +
            (limits.length > 0 ? " · dashed: the limit" : "") +
            (bands.length > 0 ? " · shaded: from the lowest to the highest reading" : "");
        this.point(time);
    }

    readingsAt(time) {
        const slack = 3 * this.surface.secondsPerPixel;
        return this.shownRows.flatMap(row => {
            const last = countBefore(row, time + 1e-9) - 1;
            const near = row.kind === "count" && row.joined[last + 1] ? last : pointNear(row, time, slack);
            return near < 0 ? [] : [{row, value: row.values[near]}];
        });
    }

    lineLabel(row) {
        const {model} = this;
        const process = row.kind === "metric" ? row.name.match(/^[\w.]+ of (\d+.*)$/s)?.[1] : null;
        return [model.names.shorten(model.ownerLabel(row), LINE_LABEL_LENGTH_MAX), process]
            .filter(Boolean).join(" ");
    }

    // Words each line's reading at that time, or of many the extremes. With null, it words the
    // extremes in view.
    point(time) {
        const readings = time === null ? [] : this.readingsAt(time);
        const word = ({row, value}) => [swatch(() => this.colour(row)), quantity(value, this.unit)];
        const named = reading => [...word(reading), ` (${this.lineLabel(reading.row)})`];
        const sorted = [...readings].sort((a, b) => a.value - b.value);
        fill(this.readout, time === null ? [this.resting]
            : readings.length <= READINGS_IN_TITLE_MAX ? readings.flatMap(each => [...word(each), "\u2003"])
            : [`${readings.length} lines, from `, ...named(sorted[0]), " to ", ...named(sorted.at(-1))]);
    }

    // Lists every line's reading. Of very many, it lists the lowest and the highest.
    describe(time) {
        const {overlay} = this;
        const readings = this.readingsAt(time);
        if (readings.length > READINGS_IN_TIP_MAX)
            readings.sort((a, b) => a.value - b.value);
        const omitted = readings.splice(READINGS_IN_TIP_MAX / 2, readings.length - READINGS_IN_TIP_MAX);
        const list = element("span.readings", readings.map(({row, value}) => element(
            "span", swatch(() => this.colour(row)), `${this.lineLabel(row)} `,
            element("b", quantity(value, this.unit)))));
        list.style.setProperty("--columns", Math.ceil(readings.length / 16));
        return [`${this.name} at ${clockTime(time, 3)}`, readings.length > 0 ? list : "No reading",
                omitted.length > 0 && `and ${omitted.length} more between the lowest and the highest`,
                ...overlay.describe(
                    time, [...overlay.instants, ...this.shown(this.gaps), ...overlay.pauses])];
    }
}
