// The time, energy and load of what is in view, as differences of the report's running totals.

// Errors under this share are not worth showing, as in ctl/energy/ledger.h.
const ERROR_NOTABLE_SHARE = 0.05;

// A pair stands for a number and how often it comes.
function unpackNumbers(packed) {
    return packed.flatMap(each => Array.isArray(each) ? Array(each[1]).fill(each[0]) : each);
}

class Stretch {
    constructor(model, view) {
        Object.assign(this, {model, view});
        const {origin, first, step, edge_j: edges, ...rises} = model.totals;
        Object.assign(this, {origin, first, step, edges: unpackNumbers(edges), sums: {}});
        for (const [key, packed] of Object.entries(rises)) {
            let sum = 0;
            this.sums[key] = unpackNumbers(packed).map(rise => sum += rise);
        }
        this.element = element("div");
        this.element.id = "stretch";
        view.listen(() => this.draw());
    }

    // The places of the totals' times that are nearest to two times, and differ.
    placesNear(from, to) {
        const place = (time, round) => Math.min(
            Math.max(round(time * 1e9 / this.step) - this.first, 0), this.edges.length - 1);
        const low = from <= this.view.least ? 0 : place(from, Math.round);
        const high = to >= this.view.most ? this.edges.length - 1 : place(to, Math.round);
        return low < high ? [low, high] : [place(from, Math.floor), place(to, Math.ceil)];
    }

    timeAt(place) {
        return (this.first + place) * this.step / 1e9;
    }

    // The first and last places lie a little outside the exported time.
    timeWithin(place) {
        return Math.min(Math.max(this.timeAt(place), this.view.least), this.view.most);
    }

    // Moves a stretch's ends to the totals' times, if that changes it little.
    snap(from, to) {
        return to - from < 10 * this.step / 1e9 ? [from, to]
            : this.placesNear(from, to).map(place => this.timeAt(place));
    }

    // A place's time as an option of `gpureel report`. One run's seconds count from its start.
    // Several runs have only the wall clock in common.
    option(place) {
        const time = this.timeWithin(place);
        if (this.model.report.runs.length === 1)
            return `${time.toFixed(9).replace(/\.?0+$/, "")}s`;
        const ns = BigInt(this.origin[1]) + BigInt(Math.round(time * 1e9));
        const date = new Date(1000 * (this.origin[0] + Number(ns / 1000000000n)));
        const fraction = String(ns % 1000000000n).padStart(9, "0").replace(/(?<=.)0+$/, "");
        return `${date.toISOString().slice(0, 19)}.${fraction}Z`;
    }

    energyText(rise, edges) {
        const {report} = this.model;
        if (!(rise("covered_s") > 0))
            return ["energy unknown"];
        const joules = rise("joules");
        const error = rise("bias_j") + edges + 2 * Math.sqrt(report.gpus.length * rise("variance"));
        const lacks = rise("missing_s") > 0 || this.model.lacks_energy;
        const energy = element("strong", (lacks ? "≥ " : "") + quantity(joules, "J"));
        const gpus = report.gpus.length > 1 &&
            ` on ${this.view.gpu === null ? "" : "all "}${report.gpus.length} GPUs`;
        if (error > joules / 2)
            return [energy, gpus, " (too short for the power sensor)"];
        return [energy, error > ERROR_NOTABLE_SHARE * joules && ` ± ${quantity(error, "J")}`, gpus,
                ` at ${quantity(joules / rise("covered_s"), "W")}`, gpus && " each"];
    }

    draw() {
        const [low, high] = this.placesNear(this.view.from, this.view.to);
        const rise = key => Math.max(this.sums[key][high] - this.sums[key][low], 0);
        const decimals = Math.max(-Math.floor(Math.log10(this.step / 1e9) + 1e-9), 0);
        const time = place => clockTime(this.timeWithin(place), decimals);
        const busy = this.model.report.busy === null ? NaN : rise("busy_s") / rise("busy_known_s");
        const figures = !(rise("recorded_s") > 0) ? ["nothing was recorded"] : [
            element("strong", quantity(rise("recorded_s"), "s")), " recorded, ",
            ...this.energyText(rise, this.edges[low] + this.edges[high]),
            ...Number.isFinite(busy) ? [", ", element("strong", quantity(busy, "1")), " busy"] : []];
        fill(this.element, [
            element("p", `${time(low)} to ${time(high)}: `, figures),
            element("code.muted",
                    `gpureel report REF --from ${this.option(low)} --to ${this.option(high)}`)]);
    }
}
