// Where each thread spent most of the marked moment, or else of the view, with its Python stack.

const STACKS_SHOWN_MAX = 16;
const THREADS_NAMED_MAX = 3;
const INSTANT_REACH_S = 0.25; // the stack of an instant is that of this long before it

// Stacks are sampled about every 10 ms, so one sample says little of a shorter time.
const STACK_SPAN_MIN_S = 0.03;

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

// Finds the line of the program in which a thread spent most of a time, and the commonest stack of
// that line. The line named `wanted` goes before any other. Merged blocks leave the share unknown.
function commonestStack(row, from, to, wanted) {
    const blocks = blocksBetween(row, from, to);
    const [byStack, byLine] = [new Map(), new Map()];
    for (const {label, start, end, share} of blocks) {
        const time = share * (Math.min(end, to) - Math.max(start, from));
        byStack.set(label, (byStack.get(label) ?? 0) + time);
        byLine.set(label.place, (byLine.get(label.place) ?? 0) + time);
    }
    const isWanted = label => label.place.name === wanted;
    const [label] = [...byStack.keys()].filter(each => byStack.get(each) > 0).sort((a, b) =>
        isWanted(b) - isWanted(a) || byLine.get(b.place) - byLine.get(a.place) ||
        byStack.get(b) - byStack.get(a));
    const share = blocks.some(block => block.count > 1) ? NaN : byLine.get(label?.place) / (to - from);
    return label ? {row, label, share, isWanted: isWanted(label)} : [];
}

// Whether a row is of the process or the rank that an item is about.
function isAbout(item, row) {
    const {run, pid = null} = item?.moment ?? {};
    return pid !== null ? row.run === run && row.pid === pid
                        : row.rank !== null && row.rank === item?.rank;
}

function threadLabel(row, model) {
    const thread = Number(row.name.match(/\d+$/));
    return model.ownerLabel(row) + (thread === row.pid ? "" : ` thread ${thread}`);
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

    // The time to look at, and the words for it.
    span() {
        const {view} = this;
        const {start = view.from, end = view.to} = view.item?.moment ?? {};
        const subject = view.item ? "the marked time" : "the view";
        const margin = (STACK_SPAN_MIN_S - (end - start)) / 2;

        // A process that is killed loses its last samples.
        const sampled = Math.max(...this.rows.filter(row => isAbout(view.item, row))
            .map(row => row.blocks.at(-1).end));
        if (start === end && sampled > 0 && sampled < end)
            return [sampled - INSTANT_REACH_S, sampled,
                    `the last ${1000 * INSTANT_REACH_S} ms that were sampled, up to ${clockTime(sampled, 3)}`];
        if (start === end)
            return [start - INSTANT_REACH_S, end, `the ${1000 * INSTANT_REACH_S} ms before ${subject}`];
        if (margin > 0)
            return [start - margin, end + margin, `the ${1000 * STACK_SPAN_MIN_S} ms around ${subject}`];
        return [start, end, subject];
    }

    // Threads with the same stack form a group, so that the odd one of many ranks stands out. Those
    // that the marked item is about stay apart. Threads in the program's own code come first.
    groups(from, to) {
        const {view, view: {item}} = this;
        const wanted = item?.where && frameName(item.where);
        const stacks = this.rows.filter(row => view.includes(row) || isAbout(item, row))
            .flatMap(row => commonestStack(row, from, to, wanted))
            .sort((a, b) => b.label.place.own - a.label.place.own ||
                            isAbout(item, b.row) - isAbout(item, a.row) || b.isWanted - a.isWanted);
        const groups = new Map();
        for (const stack of stacks) {
            const key = isAbout(item, stack.row) ? stack : stack.label;
            groups.set(key, [...groups.get(key) ?? [], stack]);
        }
        return [...groups.values()];
    }

    line(group) {
        const [{label}] = group;
        const names = group.slice(0, THREADS_NAMED_MAX).map(({row}) => threadLabel(row, this.model));
        const rest = group.length - names.length;
        const share = group.reduce((sum, each) => sum + each.share, 0) / group.length;
        const frames = framesOf(label);
        return element(
            "p", names.join(", "), rest > 0 && ` and ${counted(rest, "more thread")}`,
            Number.isNaN(share) ? ", by thinned samples," : `, for ${Math.round(100 * share)}% of it`,
            ` at ${label.place.name.match(/[^(]*(?=\)$)/)}: `,
            (this.whole ? frames : briefFrames(frames))
                .flatMap((frame, i) => [i > 0 && " ← ", this.frame(frame)]));
    }

    draw() {
        const [from, to, words] = this.span();
        const groups = this.groups(from, to);
        const unshown = groups.length - STACKS_SHOWN_MAX;
        fill(this.element, [
            element("p.muted", groups.length === 0 ? `No Python stack in ${words}`
                : `Python stacks in ${words}, innermost frame first; the program's own frames are bold`),
            ...groups.slice(0, STACKS_SHOWN_MAX).map(group => this.line(group)),
            unshown > 0 && element("p.muted", `and ${counted(unshown, "more stack")}`),
        ]);
    }
}
