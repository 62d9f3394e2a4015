// Shortens a name so that it keeps the parts in which it differs from the others.

const WORD = /[\p{L}\p{N}]{1,12}[^\p{L}\p{N}]{0,2}|[^]/gu;

// With less room, the beginning says more than a scrap from the middle.
const FORKED_LENGTH_MIN = 10;

class Names {
    constructor(names) {
        this.sorted = [...new Set(names)].sort();
        this.places = new Map(this.sorted.map((name, place) => [name, place]));
        this.forks = new Map();

        // How many characters each name shares with the one before it.
        this.shared = this.sorted.map((name, place) => {
            const before = this.sorted[place - 1] ?? "";
            let count = 0;
            while (count < before.length && before[count] === name[count])
                count++;
            return count;
        });
    }

    // The offsets at which other names part from this one, the last first.
    forksOf(name) {
        if (!this.forks.has(name)) {
            const place = this.places.get(name);
            const found = new Set();
            for (const step of place === undefined ? [] : [-1, 1])
                for (let at = place + (step > 0), least = Infinity; least > 0; at += step)
                    found.add(least = Math.min(least, this.shared[at] ?? 0));
            this.forks.set(name, [...found].filter(offset => offset > 0).sort((a, b) => b - a)
                .map(offset => Math.min(offset, name.length - 1)));
        }
        return this.forks.get(name);
    }

    // Gives at most `length` characters: the words at the forks, and then as much of the beginning
    // as fits.
    shorten(name, length) {
        const slice = (start, end) => name.slice(start, end).replace(/\p{Surrogate}/gu, "");
        if (name.length <= length)
            return name;
        const forks = this.forksOf(name);
        if (!(forks[0] >= length - 1) || length < FORKED_LENGTH_MIN)
            return `${slice(0, length - 1)}…`;

        const words = [...name.matchAll(WORD)];
        const kept = new Set();
        const joined = () => words.map((word, i) =>
            kept.has(word) ? word[0] : i === 0 || kept.has(words[i - 1]) ? "…" : "").join("");
        const keep = word => kept.has(word) || kept.add(word) && joined().length <= length ||
            !kept.delete(word);
        for (const offset of forks.slice(0, length))
            keep(words.findLast(word => word.index <= offset));
        if (kept.size === 0)
            return `…${slice(forks[0], forks[0] + length - 2)}…`;
        words.every(keep);
        return joined();
    }
}
