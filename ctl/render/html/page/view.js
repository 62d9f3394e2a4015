// What the reader is looking at: a stretch of time, and perhaps one name or GPU.

const SPAN_MIN_S = 1e-6;

class View {
    constructor(model) {
        this.model = model;
        const extent = (from, to) => [Math.min(...model.spans.map(span => span[from])),
                                      Math.max(...model.spans.map(span => span[to]))];
        [this.least, this.most] = extent("from", "to");
        this.most = Math.max(this.most, this.least + SPAN_MIN_S);
        this.chosen = null;
        this.gpu = null; // the place of the only one to plot
        this.listeners = [];

        // A run may wait paused for hours before the seconds that matter.
        const [first, last] = extent("first", "last");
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
        this.frame ??= requestAnimationFrame(() => {
            this.frame = null;
            this.listeners.forEach(listener => listener());
        });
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

    // Multiplies the span, and keeps `pivot` where it is.
    zoom(factor, pivot = (this.from + this.to) / 2) {
        factor = Math.max(factor, SPAN_MIN_S / this.span);
        this.show(pivot - (pivot - this.from) * factor, pivot + (this.to - pivot) * factor);
    }

    pan(seconds) {
        this.show(this.from + seconds, this.to + seconds);
    }

    // Brings that time before the reader, with its surroundings.
    visit(from, to) {
        const margin = 2 * (to - from) || (this.most - this.least) / 40;
        this.show(from - margin, to + margin);
        document.getElementById("timeline").scrollIntoView({block: "nearest"});
    }

    // Picks out a range or kernel in the timeline, or lets go of it.
    toggle(name) {
        this.chosen = name === this.chosen ? null : name;
        this.changed();
    }

    // The same, and visits its longest instance.
    choose(name) {
        this.toggle(name);
        let longest = null;
        for (const row of this.model.namedRows)
            for (const block of row.blocks)
                if (block.name === this.chosen && !(longest?.longest >= block.longest))
                    longest = block;
        if (longest)
            this.visit(longest.start, longest.end);
    }
}

// Lets pointer, wheel and keys steer the view from `stage`. `timeAt(event)` is the time under the
// pointer, `point(event)` follows it, and `click(event)` is a press that did not move.
function attachGestures(stage, view, {timeAt, point, click}) {
    const cursor = element("div.cursor");
    const cover = (left, right) => {
        cursor.hidden = false;
        cursor.style.left = `${Math.min(left, right) - stage.getBoundingClientRect().left}px`;
        cursor.style.width = `${Math.abs(right - left)}px`;
    };
    cursor.hidden = true;
    stage.append(cursor);
    stage.tabIndex = 0;

    let press = null;
    const moved = event => Math.abs(event.clientX - press.event.clientX) > 3;
    stage.addEventListener("pointerdown", event => {
        if (event.button === 0) {
            press = {event, time: timeAt(event)};
            stage.setPointerCapture(event.pointerId);
        }
    });
    stage.addEventListener("pointermove", event => {
        const pans = press?.event.shiftKey;
        if (pans)
            view.pan(press.time - timeAt(event));
        cover(press && !pans ? press.event.clientX : event.clientX, event.clientX);
        point(press ? null : event);
    });
    stage.addEventListener("pointerup", event => {
        if (press && !moved(event))
            click(press.event);
        else if (press && !press.event.shiftKey)
            view.show(Math.min(press.time, timeAt(event)), Math.max(press.time, timeAt(event)));
        press = null;
        cursor.hidden = true;
    });
    for (const type of ["pointerleave", "pointercancel"])
        stage.addEventListener(type, () => {
            press = null;
            cursor.hidden = true;
            point(null);
        });
    stage.addEventListener("dblclick", () => view.showAll());

    // A plain turn of the wheel scrolls the page. A touchpad's pinch comes with the Ctrl key.
    stage.addEventListener("wheel", event => {
        if (event.ctrlKey || event.metaKey)
            view.zoom(1.01 ** Math.min(Math.max(event.deltaY, -40), 40), timeAt(event));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
            view.pan(event.deltaX * view.span / stage.clientWidth);
        else
            return;
        event.preventDefault();
    }, {passive: false});

    const keys = new Map([
        ["+", () => view.zoom(0.5)], ["=", () => view.zoom(0.5)], ["-", () => view.zoom(2)],
        ["ArrowLeft", () => view.pan(-view.span / 4)],
        ["ArrowRight", () => view.pan(view.span / 4)],
        ["0", () => view.showAll()], ["Escape", () => view.toggle(null)],
    ]);
    stage.addEventListener("keydown", event => {
        if (keys.has(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
            keys.get(event.key)();
            event.preventDefault();
        }
    });
}
