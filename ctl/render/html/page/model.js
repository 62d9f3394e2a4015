// The page's data, unpacked. Times are seconds since the start of the oldest run.

const NAME_LENGTH_MAX = 56;
const KERNEL_DIFFERENCE_MAX = 24;

function unpackPoints(row) {
    row.starts = [];
    row.values = [];
    row.joined = [];
    for (let i = 0, ns = 0; i < row.points.length; i += 2) {
        const broken = row.points[i] === null;
        i += broken;
        ns += row.points[i];
        row.joined.push(i > 0 && !broken);
        row.starts.push(ns / 1e9);
        row.values.push(row.points[i + 1]);
    }
    delete row.points;
}

// The flags are those of ctl/render/trace/trace.h and ctl/render/html/block_labels.c. Each stack gets
// the `place` that stands for it, which is its innermost frame of the program's own.
function unpackLabels(packed) {
    const labels = packed.map(([name, flags]) => ({
        name, cutStart: (flags & 1) > 0, cutEnd: (flags & 2) > 0, continued: (flags & 4) > 0,
        unfinished: (flags & 8) > 0, own: (flags & 16) > 0}));
    packed.forEach(([, , other], i) => Object.assign(
        labels[i], typeof other === "number" ? {caller: labels[other]} : {range: other}));
    for (const label of labels)
        label.place = framesOf(label).find(frame => frame.own) ?? label;
    return labels;
}

// A block stands for `count` slices, which fill `share` of it, and has the label of the longest.
function unpackBlocks(row, labels) {
    let ns = 0;
    row.blocks = row.blocks.map(([step, length, at, count = 1, sum = length, longest = sum]) => {
        ns += step;
        return {start: ns / 1e9, end: (ns + length) / 1e9, label: labels[at], name: labels[at].place.name,
                count, share: length > 0 ? sum / length : 1, longest: longest / 1e9};
    });
    row.starts = row.blocks.map(block => block.start);
}

// How many of the row's points or blocks start before `time`.
function countBefore(row, time) {
    let low = 0;
    let high = row.starts.length;
    while (low < high) {
        const middle = (low + high) >> 1;
        if (row.starts[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

function blocksBetween(row, from, to) {
    return row.blocks.slice(Math.max(countBefore(row, from) - 1, 0), countBefore(row, to) + 1)
        .filter(block => block.end >= from && block.start <= to);
}

// The index of the point nearest to `time`, or -1 if the line is absent there.
function pointNear(row, time, slack) {
    const after = countBefore(row, time);
    const distance = index => Math.abs((row.starts[index] ?? Infinity) - time);
    const nearest = distance(after - 1) < distance(after) ? after - 1 : after;
    return row.joined[after] || distance(nearest) <= slack ? nearest : -1;
}

function isOnDevice(row) {
    return ["spans", "kernels", "copies"].includes(row.kind);
}

// Kernels that share a short name also get the part in which their full names differ.
function kernelLabels(kernels) {
    const families = new Map();
    for (const {name, short_name: short} of kernels)
        families.set(short, [...families.get(short) ?? [], name]);
    return new Map([...families].flatMap(([short, members]) => {
        const bare = members.map(name => name.replace(/^void |\w+::/g, ""));
        const shown = new Set(bare).size === members.length ? bare : members;
        const names = new Names(shown);
        return members.map((name, i) => [
            name, members.length === 1 ? short
                : `${short} (${names.shorten(shown[i], KERNEL_DIFFERENCE_MAX)})`]);
    }));
}

class Model {
    constructor(data) {
        Object.assign(this, data);
        Object.assign(this.report, data.extras.totals);
        this.itemsByKey = new Map();
        for (const list of Object.keys(data.lengths))
            this.report[list].forEach((item, at) => {
                if (data.extras[list][at].moment)
                    this.itemsByKey.set(item.key = `${list}.${at}`, item);
                if (typeof item === "object")
                    Object.assign(item, data.extras[list][at]);
            });
        const labels = unpackLabels(data.drawing.labels);
        this.rows = data.drawing.rows;
        for (const row of this.rows)
            row.points ? unpackPoints(row) : unpackBlocks(row, labels);

        const {runs, gpus, ranges, kernels} = this.report;
        this.manyHosts = runs.some(run => run.host !== runs[0].host);
        this.gpuPlaces = new Map(gpus.map((gpu, place) => [`${gpu.host}/${gpu.id}`, place]));
        this.processGpus = new Map(); // by "RUN PID", the places of the GPUs that list the process
        for (const row of this.rowsOf("metric")) {
            const pid = row.name.match(/^process\.\S+ of (\d+)/)?.[1];
            const key = `${row.run} ${pid}`;
            if (pid && row.gpu !== null)
                this.processGpus.set(key, [...this.processGpus.get(key) ?? [], this.gpuPlace(row)]);
        }
        this.shortNames = kernelLabels(kernels);
        this.familyNames = new Map(kernels.map(kernel => [kernel.name, kernel.short_name]));
        const names = new Set([...ranges, ...kernels].map(item => item.name));
        this.tints = new Map([...names].map((name, place) => [name, place]));

        this.names = new Names([
            ...[...labels.map(label => label.name), ...names].map(name => this.shortName(name)),
            ...this.familyNames.values(), ...["values", "counts", "calls", "hosts"]
                .flatMap(list => this.report[list].map(item => item.name)),
            ...runs.map(run => run.ref), ...gpus.map(gpu => this.gpuLabel(gpu)),
            ...this.rows.map(row => this.ownerLabel(row))]);

        // A row is folded if it holds nothing but folded ranges. The page may not list all of those.
        const unfolded = new Set([...ranges, ...this.report.calls]
            .filter(item => !item.folded).map(item => item.name));
        const folds = ranges.some(range => range.folded);
        for (const row of this.namedRows)
            row.folded = folds && !isOnDevice(row) &&
                !row.blocks.some(block => unfolded.has(block.name));
    }

    // The rows of ranges, calls, spans, kernels and copies.
    get namedRows() {
        return this.rowsOf("thread", "overlaps", "spans", "kernels", "copies");
    }

    rowsOf(...kinds) {
        return this.rows.filter(row => kinds.includes(row.kind));
    }

    // The place in the report of a row's GPU.
    gpuPlace(row) {
        return this.gpuPlaces.get(`${this.report.runs[row.run].host}/${row.gpu}`);
    }

    // The place of the GPU that an item's moment is of, or that a finding names; else null.
    gpuPlaceOf({moment, gpu}) {
        const named = this.report.gpus.filter(each => each.id === gpu);
        return this.gpuPlace(moment) ?? (named.length === 1 ? this.report.gpus.indexOf(named[0]) : null);
    }

    // As in the text report.
    gpuLabel(gpu) {
        const label = gpu.pci && gpu.id.length > gpu.pci.length ? gpu.pci : gpu.id;
        return this.manyHosts ? `${gpu.host} ${label}` : label;
    }

    // Whose row it is, as briefly as tells it from the others.
    ownerLabel(row) {
        const gpu = this.report.gpus[this.gpuPlace(row)];
        const owner = row.rank === null ? row.group : `rank ${row.rank}`;
        return gpu ? this.gpuLabel(gpu)
            : this.manyHosts ? `${this.report.runs[row.run].host} ${owner}` : owner;
    }

    // The same in full.
    ownerName(row) {
        return row.rank === null ? this.ownerLabel(row) : `${this.ownerLabel(row)} (${row.group})`;
    }

    // A kernel's short name; any other name stays as it is.
    shortName(name) {
        return this.shortNames.get(name) ?? name;
    }

    displayName(name, length) {
        return this.names.shorten(this.shortName(name), length);
    }

    // The colour of a range or kernel. The longest ones differ from each other.
    tint(name) {
        if (!this.tints.has(name))
            this.tints.set(name, this.tints.size);
        return theme.block(this.tints.get(name));
    }
}
