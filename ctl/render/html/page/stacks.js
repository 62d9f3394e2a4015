// The commonest Python stack of each thread, at the marked moment or else in all that is in view.

const THREADS_SHOWN_MAX = 16;
const INSTANT_REACH_S = 0.25; // the stack of an instant is that of this long before it

// Innermost first.
function framesOf(label) {
    const frames = [];
    for (let frame = label; frame; frame = frame.caller)
        frames.push(frame);
    return frames;
}

// As the labels name a frame.
function frameName({function: name, file, line}) {
    return `${name} (${file.split("/").at(-1)}:${line})`;
}

// Of several frames of libraries in a row, only the first and the last stay. A number stands for
// those between.
function briefFrames(frames) {
    const brief = [];
    frames.forEach((frame, i) => {
        if ([frame, frames[i - 1], frames[i + 1]].some(each => !each || each.own))
            brief.push(frame);
        else if (typeof brief.at(-1) === "number")
            brief[brief.length - 1]++;
        else
            brief.push(1);
    });
    return brief;
}

// Stacks that pass through the frame named `wanted` go before any others.
function commonestStack(row, from, to, wanted) {
    const times = new Map();
    for (const {label, start, end, share} of blocksBetween(row, from, to))
        times.set(label, (times.get(label) ?? 0) + share * (Math.min(end, to) - Math.max(start, from)));
    return [...times].filter(([, time]) => time > 0).map(([label, time]) => {
        const frames = framesOf(label);
        return {row, frames, share: time / (to - from), own: label.place.own,
                matches: frames.some(each => each.name === wanted)};
    }).sort((a, b) => b.matches - a.matches || b.share - a.share)[0] ?? [];
}

function threadLabel(row, model) {
    const thread = Number(row.name.match(/\d+$/));
    return model.ownerLabel(row) + (thread === row.pid ? "" : `, thread ${thread}`);
}

class Stacks {
    constructor(model, view) {
        Object.assign(this, {model, view, rows: model.rowsOf("stack"), whole: false});
        this.element = this.rows.length > 0 && element("div.stacks.small");
        if (this.element) {
            this.element.id = "stacks";
            view.listen(() => this.draw());
        }
    }

    frame(frame) {
        if (typeof frame !== "number")
            return element(frame.own ? "b" : "span.muted", frame.name);
        return button(`${frame} more`, () => {
            this.whole = true;
            this.draw();
        });
    }

    // The threads that have to do with the marked item, or with none all that are drawn.
    rowsFor(item) {
        const {run, pid = null} = item?.moment ?? {};
        const own = this.rows.filter(row => pid !== null ? row.run === run && row.pid === pid
            : (item?.rank ?? null) !== null && row.rank === item.rank);
        return own.length > 0 ? own : this.rows.filter(row => this.view.includes(row));
    }

    draw() {
        const {view, model} = this;
        const {start = view.from, end = view.to} = view.item?.moment ?? {};
        const from = start < end ? start : start - INSTANT_REACH_S;
        const wanted = view.item?.where && frameName(view.item.where);
        const stacks = this.rowsFor(view.item).flatMap(row => commonestStack(row, from, end, wanted))
            .sort((a, b) => b.matches - a.matches || b.own - a.own);
        fill(this.element, [
            element("p.muted", `${stacks.length > 0 ? "The" : "No"} Python stack ` +
                `${view.item ? "at the marked time" : "in view"}` +
                (stacks.length > 0 ? ", innermost frame first; the program's own are bold" : "")),
            ...stacks.slice(0, THREADS_SHOWN_MAX).map(({row, frames, share}) => element(
                "p", `${threadLabel(row, model)}, for ${Math.round(100 * share)}% of it: `,
                (this.whole ? frames : briefFrames(frames))
                    .flatMap((frame, i) => [i > 0 && " ← ", this.frame(frame)]))),
            stacks.length > THREADS_SHOWN_MAX &&
                element("p.muted", `and ${counted(stacks.length - THREADS_SHOWN_MAX, "more thread")}`),
        ]);
    }
}
