"use strict";

// Figures and names as people read them, in the manner of the text report.

const SCALES = new Map([
    ["s", {step: 1000, plain: 3, prefixes: ["n", "µ", "m", ""]}],
    ["J", {step: 1000, plain: 2, prefixes: ["µ", "m", "", "k", "M", "G", "T"]}],
    ["W", {step: 1000, plain: 1, prefixes: ["m", "", "k", "M"]}],
    ["Wh", {step: 1000, plain: 1, prefixes: ["m", "", "k", "M"]}],
    ["Hz", {step: 1000, plain: 0, prefixes: ["", "k", "M", "G"]}],
    ["B/s", {step: 1000, plain: 0, prefixes: ["", "k", "M", "G", "T"]}],
    ["FLOP/s", {step: 1000, plain: 0, prefixes: ["", "k", "M", "G", "T", "P"]}],
    ["B", {step: 1024, plain: 0, prefixes: ["", "Ki", "Mi", "Gi", "Ti", "Pi"]}],
]);
const UNKNOWN = "–";

function scaled(value, unit) {
    const {step, plain, prefixes} = SCALES.get(unit);
    let place = plain;
    for (; value !== 0 && Math.abs(value) < 0.9995 && place > 0; place--)
        value *= step;
    for (; Math.abs(value) >= 999.5 && place + 1 < prefixes.length; place++)
        value /= step;
    return `${value === 0 ? 0 : value.toPrecision(3)} ${prefixes[place]}${unit}`;
}

// Seconds as 1d02h03m04.5s, without the leading parts that are zero.
function clockTime(seconds, decimals = 0) {
    let rest = Number(seconds.toFixed(decimals));
    let text = "";
    for (const [letter, length] of [["d", 86400], ["h", 3600], ["m", 60]]) {
        const count = Math.floor(rest / length);
        rest -= count * length;
        if (count > 0 || text)
            text += String(count).padStart(text ? 2 : 1, "0") + letter;
    }
    return `${text}${text && rest < 10 ? "0" : ""}${rest.toFixed(decimals)}${text ? "" : " "}s`;
}

function quantity(value, unit) {
    if (!Number.isFinite(value))
        return UNKNOWN;
    if (unit === "1")
        return `${(100 * value).toFixed(1)}%`;
    if (unit === "s" && value >= 99.95)
        return clockTime(value);
    if (SCALES.has(unit))
        return scaled(value, unit);

    const size = Math.abs(value);
    const number = size >= 1000 && size < 1e15 ? Math.round(value).toLocaleString("en")
                                               : String(Number(value.toPrecision(4)));
    return unit ? `${number} ${printable(unit)}` : number;
}

// The same for a round figure on an axis.
function tickLabel(value, unit) {
    return quantity(value, unit).replace(/(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)/, "$1");
}

// The least of 1, 2 and 5 times a power of ten that is no less than `least`.
function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

// One of an item's figures, as ctl/figures/columns/ has it shown: a bound, a word or the number.
function figureText(item, key, columnUnit) {
    const {sign = "", value = item[key], unit = columnUnit, text} = item.cells?.[key] ?? {};
    if (text || !Number.isFinite(value))
        return text && text !== "-" ? text : UNKNOWN;
    return (sign === "±" || !sign ? sign : `${sign} `) + quantity(value, unit);
}

function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Control characters would vanish, and direction marks would reorder their neighbours.
function printable(text) {
    return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, character => {
        const code = character.charCodeAt(0);
        const hex = code.toString(16).padStart(2, "0");
        return character === "\n" ? "\\n" : code > 0xff ? `\\u${hex}` : `\\x${hex}`;
    });
}
