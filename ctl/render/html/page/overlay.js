// What is drawn over every plot, and the time axis that names it: ranges, pauses, gaps and marks.

const BAND_WIDTH_MIN = 14;
const AXIS_HEIGHT = 40;
const NOTES_IN_TIP_MAX = 4;

// The beginning of the reason that ctl/render/trace/trace.c gives such a gap.
const UNTRACED = "kernels were not traced";

const NOTE_KINDS = {
    marks: {noun: "mark", key: "A mark"},
    events: {noun: "driver event", key: "A driver's event"},
    gaps: {noun: "gap", key: "A gap: no readings",
           meaning: "It is hatched in red: readings are missing here."},
    pauses: {noun: "pause", key: "Paused: no figure counts this time",
             meaning: "It is hatched in grey: no figure counts this time."},
};

function describeTime(block) {
    const at = `at ${clockTime(block.start, 6)}`;
    return block.longest > 0 ? `${quantity(block.longest, "s")} ${at}` : at;
}

function describeBlock(block, noun) {
    if (block.count === 1)
        return [block.name, describeTime(block)];
    return [`${counted(block.count, noun)} at ${clockTime(block.start, 6)}, merged to fit the page`,
            block.longest > 0 ? `The longest, ${quantity(block.longest, "s")}: ${block.name}`
                              : `The first: ${block.name}`];
}

// A copy of a row with only some of its blocks.
function rowWith(row, wanted) {
    const blocks = row.blocks.filter(wanted);
    return {...row, blocks, starts: blocks.map(block => block.start)};
}

class Overlay {
    constructor(model, view) {
        Object.assign(this, {model, view});
        this.notes = Object.keys(NOTE_KINDS).flatMap(kind => model.rowsOf(kind));
        this.untraced = model.rowsOf("gaps")
            .map(row => rowWith(row, block => block.name.startsWith(UNTRACED)))
            .filter(row => row.blocks.length > 0);
        this.axis = new Surface(view, AXIS_HEIGHT, "Time axis, with marks");
        this.axis.canvas.classList.add("axis");
    }

    // Leaves out what is of other GPUs than the chosen one.
    choose() {
        const of = (...kinds) => this.shown.filter(row => kinds.includes(row.kind));
        this.shown = this.notes.filter(row => this.view.includes(row));
        this.named = this.model.namedRows.filter(row => this.view.includes(row));
        [this.pauses, this.gaps, this.instants] = [of("pauses"), of("gaps"), of("marks", "events")];
    }

    pausesOf(row) {
        return this.pauses.filter(pauses => pauses.run === row.run);
    }

    untracedOf(row) {
        return ["kernels", "copies"].includes(row.kind)
            ? this.untraced.filter(gaps => gaps.run === row.run) : [];
    }

    // Explains each kind of sign that the timeline has.
    key() {
        const isCut = ({label}) => label.cutStart || label.cutEnd || label.unfinished;
        const signs = Object.entries(NOTE_KINDS).filter(([kind]) => this.model.rowsOf(kind).length > 0)
            .map(([kind, {key}]) => [kind, key]);
        if (this.model.rowsOf("thread", "overlaps").some(row => row.blocks.some(isCut)))
            signs.push(["torn", "A range that a pause splits, or that never ended"]);
        return element("div.bar.legend.muted.small", signs.map(
            ([kind, text]) => element("span", element(`i.sign.${kind}`), text)));
    }

    // The plots are tinted by the row that has the most ranges wide enough to tell apart.
    pickBands(surface) {
        const {from, to} = this.view;
        const least = BAND_WIDTH_MIN * surface.secondsPerPixel;
        let most = 0;
        this.bands = [];
        for (const row of this.named.filter(each => !isOnDevice(each) && !each.folded)) {
            const wide = blocksBetween(row, from, to).filter(block => block.longest >= least);
            if (wide.length > most) {
                most = wide.length;
                this.bands = [row];
            }
        }
        if (this.view.chosen !== null)
            this.bands = this.named;
    }

    drawBands(surface) {
        const {pen} = surface;
        const {chosen} = this.view;
        const wanted = block => chosen === null ? block.count === 1 : block.name === chosen;
        const shapes = new Map();
        for (const row of this.bands)
            surface.eachBlock(row, (block, left, width) => {
                const tint = this.model.tint(block.name);
                shapes.set(tint, shapes.get(tint) ?? new Path2D());
                shapes.get(tint).rect(left, 0, width > 8 ? width - 1 : width, surface.height);
            }, wanted);
        pen.globalAlpha = chosen === null ? 0.22 : 0.45;
        for (const [tint, shape] of shapes) {
            pen.fillStyle = tint;
            pen.fill(shape);
        }
        pen.globalAlpha = 1;
    }

    hatch(surface, rows, colour, top = 0, height = surface.height - top) {
        const {pen} = surface;
        pen.save();
        pen.beginPath();
        for (const row of rows)
            surface.eachBlock(row, (block, left, width) =>
                pen.rect(left, top, Math.max(width * block.share, 1), height));
        pen.clip();
        pen.fillStyle = pen.strokeStyle = colour;
        pen.globalAlpha = 0.07;
        pen.fillRect(0, top, surface.width, height);
        pen.globalAlpha = 0.25;
        pen.beginPath();
        for (let x = 0; x < surface.width + surface.height; x += 8) {
            pen.moveTo(x - top, top);
            pen.lineTo(x - top - height, top + height);
        }
        pen.stroke();
        pen.restore();
    }

    instantColour(row) {
        return row.kind === "marks" ? theme.mark : theme.gap;
    }

    // So many that they would hide the plot are left to the axis.
    drawInstants(surface) {
        for (const row of this.instants) {
            const count = countBefore(row, this.view.to) - countBefore(row, this.view.from);
            if (count < surface.width / 12)
                surface.eachBlock(row, (block, left) => surface.line(
                    left, 0, left, surface.height, this.instantColour(row), [3, 3]));
        }
    }

    // The two ends of the marked moment.
    drawMark(surface) {
        const {start, end} = this.view.item?.moment ?? {};
        for (const time of start === undefined ? [] : [start, end])
            surface.line(surface.x(time), 0, surface.x(time), surface.height, theme.text);
    }

    drawAxisNames(surface) {
        const flags = [];
        for (const row of this.instants)
            surface.eachBlock(row, (block, left) => flags.push({block, left, row}));
        flags.sort((a, b) => a.left - b.left).forEach(({block, left, row}, i) => {
            const room = (flags[i + 1]?.left ?? surface.width) - left - 10;
            surface.line(left, 23, left, AXIS_HEIGHT, this.instantColour(row));
            surface.write(block.name, left + 5, 31, this.instantColour(row), {room});
        });
        const taken = flags.map(flag => flag.left + 85);
        for (const row of [...this.pauses, ...this.gaps])
            surface.eachBlock(row, (block, left, width) => {
                const middle = left + width / 2;
                const isPause = row.kind === "pauses";
                const inGap = isPause && this.gaps.some(
                    gaps => blocksBetween(gaps, block.start + 1e-9, block.end - 1e-9).length > 0);
                if (width > 50 && !taken.some(other => Math.abs(other - middle) < 115)) {
                    surface.write(!isPause ? "gap" : inGap && width > 130 ? "paused, with a gap" : "paused",
                                  middle, 31, isPause ? theme.muted : theme.gap, {align: "center"});
                    taken.push(middle);
                }
            });
    }

    drawAxis() {
        const surface = this.axis;
        surface.begin();
        this.choose();
        this.pickBands(surface);
        surface.line(surface.left, 21, surface.width, 21, theme.rule);
        for (const {x, label} of surface.ticks()) {
            surface.line(x, 17, x, 21, theme.muted);
            const align = x > surface.width - 30 ? "right" : "center";
            surface.write(label, x, 9, theme.muted, {align});
        }
        surface.clip();
        this.hatch(surface, this.pauses, theme.muted, 22);
        this.hatch(surface, this.gaps, theme.gap, 22);
        this.drawAxisNames(surface);
    }

    // Words for all marks, events, gaps and pauses at a time, of some rows.
    describe(time, rows = this.shown) {
        const found = rows.flatMap(row => {
            const block = this.axis.blockAt(row, time);
            return block ? [{row, block}] : [];
        });

        // The last is a pause, if there is one, and gaps must not crowd it out.
        const omitted = found.splice(NOTES_IN_TIP_MAX - 1, found.length - NOTES_IN_TIP_MAX);
        return [...found.flatMap(({row, block}) => {
            const {noun, meaning} = NOTE_KINDS[row.kind];
            const [name, when] = describeBlock(block, noun);
            return [element("b", name), when,
                    `A ${noun} of ${this.model.ownerLabel(row)}${meaning ? `. ${meaning}` : ""}`];
        }), ...omitted.length > 0 ? [`and ${omitted.length} more`] : []];
    }
}
