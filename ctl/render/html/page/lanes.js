// Ranges and stacks by thread, and kernels by GPU. Only the rows that are scrolled to are drawn.

const LANE_HEIGHT = 19;
const LANES_SHOWN_MAX = 12.5; // half a row shows that there are more
const LANES_OPEN_MAX = 400;   // a canvas cannot be much higher
const FRAMES_IN_TIP_MAX = 12;

const LANE_NOUNS = {spans: "span", kernels: "kernel", copies: "transfer", stack: "stack"};

// How a block differs from its whole range.
function describeCuts({continued, cutStart, cutEnd, unfinished}) {
    return [
        continued ? "A later part of a range that a pause split."
            : cutStart && "The range began earlier, in time that is not recorded here.",
        cutEnd && "The range goes on into a pause, or past the exported time.",
        (continued || cutStart || cutEnd) && "Only its recorded parts count, as one instance.",
        unfinished && "Unfinished: it never ended, and counts up to the end of its process or the run.",
    ];
}

// Each process's ranges with its stacks, then the GPUs' rows, and last what is seldom wanted: the
// stacks of other processes, folded ranges, and threads that never run the program's own code.
function laneOrder(model) {
    const process = row => `${row.run} ${row.pid}`;
    const firstLanes = new Map(
        model.rowsOf("thread", "overlaps").reverse().map(row => [process(row), row.lane]));
    const keys = new Map([...model.namedRows, ...model.rowsOf("stack")].map(row => {
        const lane = firstLanes.get(process(row));
        const tier = isOnDevice(row) ? 1 : row.folded ? 3 : row.kind !== "stack" ? 0
            : !row.blocks.some(block => block.label.place.own) ? 4 : lane === undefined ? 2 : 0;
        return [row, [tier, tier === 1 ? model.gpuPlace(row) ?? Infinity : lane ?? Infinity,
                      row.kind === "copies", row.lane, row.depth]];
    }));
    return [...keys.keys()].sort((a, b) => keys.get(a).reduce(
        (order, key, i) => order || key - keys.get(b)[i], 0) || 0);
}

class Lanes {
    constructor(model, view, overlay) {
        Object.assign(this, {model, view, overlay, isOpen: false, item: null});
        this.all = laneOrder(model);
        this.rows = this.all;

        this.content = element("div");
        this.surface = new Surface(view, 0, "Ranges and kernels over time");
        this.element = element("div.lanes", this.content);
        this.element.addEventListener("scroll", () => this.paintRows());
        this.content.append(this.surface.canvas);
        this.toggle = this.all.length > LANES_SHOWN_MAX && button(`All ${this.all.length} rows`, () => {
            this.toggle.ariaPressed = this.isOpen = !this.isOpen;
            view.changed();
        });
    }

    // A process is named at its first row, and each further thread at its own.
    label(index, isTop) {
        const row = this.rows[index];
        const above = this.rows[index - 1];
        const owner = this.model.ownerLabel(row);
        if (isTop || above.run !== row.run || this.model.ownerLabel(above) !== owner)
            return owner;
        return above.name === row.name ? "" : row.kind === "stack" ? "Python stack" : row.name;
    }

    // The row of an item's instance. Thinning may have merged that into a block of another name.
    rowOf({name, moment: {start, end, run, pid, gpu}}) {
        const score = row => blocksBetween(row, start, end).reduce((sum, block) => sum +
            (block.name === name ? 1 : block.count > 1 ? 0.5 : 0) *
            (Math.min(block.end, end) - Math.max(block.start, start) + 1e-9), 0);
        const own = this.rows.filter(row => row.run === run &&
            (gpu !== null ? row.device === gpu : pid !== null && row.pid === pid));
        return own.map(row => ({row, score: score(row)})).sort((a, b) => b.score - a.score)[0]?.row;
    }

    // Scrolls a row into sight, and gives its middle on the screen.
    reveal(row) {
        const top = this.rows.indexOf(row) * LANE_HEIGHT;
        const {element, surface} = this;
        if (top < element.scrollTop || top + LANE_HEIGHT > element.scrollTop + surface.height)
            element.scrollTop = top - (surface.height - LANE_HEIGHT) / 2;
        return element.getBoundingClientRect().top + top - element.scrollTop + LANE_HEIGHT / 2;
    }

    indexAt(event) {
        const y = event.clientY - this.element.getBoundingClientRect().top + this.element.scrollTop;
        return Math.min(Math.floor(y / LANE_HEIGHT), this.rows.length - 1);
    }

    // Paints a stretch as strongly as it is filled.
    paint(name, left, width, top, share) {
        const {pen} = this.surface;
        const faded = this.view.chosen !== null && name !== this.view.chosen;
        pen.globalAlpha = faded ? 0.2 * share : 0.2 + 0.8 * share;
        pen.fillStyle = this.model.tint(name);
        pen.fillRect(left, top + 1, width, LANE_HEIGHT - 2);
        pen.globalAlpha = faded ? 0.5 : 1;
    }

    // A jagged edge says that the range does not end there. `inward` is 1 or -1.
    tear(x, inward, top) {
        const {pen} = this.surface;
        pen.save();
        pen.globalAlpha = 1;
        pen.fillStyle = theme.card;
        pen.beginPath();
        for (let i = 0; i <= 6; i++)
            pen.lineTo(x + inward * (i % 2 ? 4 : 0), top + 1 + i * (LANE_HEIGHT - 2) / 6);
        pen.fill();
        pen.restore();
    }

    // In little room, a kernel's short name says more than how it differs from others of that name.
    blockText({name, count}, room) {
        if (count > 1)
            return `${quantity(count)} merged`;
        const text = this.model.shortName(name);
        return this.surface.pen.measureText(text).width > room && this.model.familyNames.get(name) || text;
    }

    drawBlock(block, left, width, top) {
        const {surface} = this;
        const {continued, cutStart, cutEnd, unfinished} = block.count === 1 ? block.label : {};
        const drawn = width > 4 ? width - 1 : width;
        this.paint(block.name, left, drawn, top, block.share);
        if (width > 8 && cutStart && block.start >= this.view.from)
            this.tear(left, 1, top);
        if (width > 8 && (cutEnd || unfinished) && block.end <= this.view.to + 1e-9)
            this.tear(left + drawn, -1, top);
        if (width <= 28)
            return;
        const y = top + LANE_HEIGHT / 2 + 0.5;
        const room = width - 10;
        const used = surface.write(this.blockText(block, room), left + 6, y, theme.onBlock, {room});
        const remark = unfinished ? "(unfinished)" : continued ? "(continued)" : null;
        if (remark && width - used > 100)
            surface.write(remark, left + 10 + used, y, theme.onBlock);
    }

    // Blocks that share a pixel are painted once, in the colour of the chosen or the longest.
    drawRow(row, top) {
        const {surface, view, overlay} = this;
        const pixels = new Map();
        overlay.hatch(surface, overlay.pausesOf(row), theme.muted, top, LANE_HEIGHT);
        overlay.hatch(surface, overlay.untracedOf(row), theme.gap, top, LANE_HEIGHT);
        for (const block of blocksBetween(row, view.from, view.to)) {
            const left = Math.max(surface.x(block.start), surface.left - 1);
            const width = Math.min(surface.x(block.end), surface.width + 1) - left;
            if (width >= 1) {
                this.drawBlock(block, left, width, top);
                continue;
            }
            const pixel = pixels.get(Math.floor(left)) ?? {block, share: 0};
            pixels.set(Math.floor(left), pixel);
            pixel.share += block.name === view.chosen ? 1 : width * block.share;
            if (pixel.block.name !== view.chosen &&
                (block.name === view.chosen || block.longest > pixel.block.longest))
                pixel.block = block;
        }
        const floor = pixels.size < surface.width / 20 ? 0.6 : 0; // so that a few stand out
        for (const [left, {block, share}] of pixels)
            this.paint(block.name, left, 1, top, Math.min(Math.max(share, floor), 1));
        surface.pen.globalAlpha = 1;
        if (row === this.markedRow && view.chosen !== null)
            this.drawInstance(row, top);
    }

    // The report knows the instance's own times, also where the row has only a merged block.
    drawInstance(row, top) {
        const {surface, item: {name, moment: {start, end}}} = this;
        const left = Math.max(surface.x(start), surface.left - 2);
        const width = Math.max(Math.min(surface.x(end), surface.width + 2) - left, 2);
        if (blocksBetween(row, start, end).every(block => block.count > 1))
            this.drawBlock({name, start, end, count: 1, share: 1, label: {}}, left, width, top);
        surface.pen.strokeStyle = theme.text;
        surface.pen.lineWidth = 2;
        surface.pen.strokeRect(left, top + 1, width, LANE_HEIGHT - 2);
    }

    paintRows() {
        const {surface} = this;
        surface.begin();
        const scrolled = this.element.scrollTop;
        const first = Math.floor(scrolled / LANE_HEIGHT);
        const rows = this.rows.slice(first, first + surface.height / LANE_HEIGHT + 2);
        const top = i => (first + i) * LANE_HEIGHT - scrolled;
        rows.forEach((_, i) => surface.write(
            this.label(first + i, i === 0 || top(i) < LANE_HEIGHT / 2), surface.left - 8,
            top(i) + LANE_HEIGHT / 2, theme.muted, {align: "right", room: surface.left - 8}));
        surface.clip();
        rows.forEach((row, i) => this.drawRow(row, top(i)));
        this.overlay.drawInstants(surface);
        this.overlay.drawMark(surface);
    }

    draw() {
        const {view} = this;
        this.rows = this.all.filter(row => view.includes(row));
        const shown = Math.min(this.rows.length,
                               this.isOpen || view.printing ? LANES_OPEN_MAX : LANES_SHOWN_MAX);
        this.unshown = this.rows.length - shown;
        this.surface.height = Math.ceil(LANE_HEIGHT * shown);
        this.element.style.height = `${this.surface.height}px`;
        this.content.style.height = `${LANE_HEIGHT * this.rows.length}px`;
        if (view.item !== this.item) {
            this.item = view.item;
            this.markedRow = this.item && this.rowOf(this.item);
            if (this.markedRow)
                this.reveal(this.markedRow);
        }
        this.paintRows();
    }

    describeStack(block) {
        const frames = briefFrames(framesOf(block.label)).slice(0, FRAMES_IN_TIP_MAX);
        return [block.name, describeTime(block), ...frames.map(
            frame => element(frame.own ? "b" : "span.muted", frame.name ?? `${frame} more`))];
    }

    describe(row, time) {
        const {model, overlay} = this;
        const block = this.surface.blockAt(row, time);
        const isOne = block?.count === 1;
        const own = !block ? []
            : isOne && row.kind === "stack" ? this.describeStack(block)
            : describeBlock(block, LANE_NOUNS[row.kind] ?? "range");
        const launched = ["kernels", "copies"].includes(row.kind) && isOne &&
            (block.label.range === null ? model.report.ranges.length > 0 && "Launched outside any range"
                                        : `Launched by ${block.label.range}`);
        return [...own, launched, ...isOne ? describeCuts(block.label) : [],
                block && `${model.ownerName(row)}, ${row.name}`,
                ...overlay.describe(time, [...overlay.untracedOf(row), ...overlay.pausesOf(row)])]
            .filter(Boolean);
    }
}
