// Keeps the view in the address after the #, so that a link or a reload returns to it.

// Browsers refuse to change the address many times a second.
const ADDRESS_DELAY_MS = 150;

function viewFields(view) {
    const time = seconds => String(Number(seconds.toFixed(9)));
    const name = view.item ? null : view.chosen; // an item has its name, which can be very long
    return new URLSearchParams([
        ["from", time(view.from)], ["to", time(view.to)], ["name", name], ["gpu", view.gpu],
        ["item", view.item?.key ?? null], ...[...view.toggled].map(key => ["plot", key]),
    ].filter(([, value]) => value !== null)).toString();
}

// Whatever does not fit this page keeps its default.
function readAddress(view) {
    const fields = new URLSearchParams(location.hash.slice(1));
    const [from, to, gpu] = ["from", "to", "gpu"].map(key => parseFloat(fields.get(key)));
    view.reset();
    if (Number.isFinite(from) && Number.isFinite(to) && from < to)
        view.show(from, to);
    view.gpu = gpu in view.model.report.gpus ? gpu : null;
    view.item = view.model.itemsByKey.get(fields.get("item")) ?? null;
    view.chosen = view.item && isInstance(view.item) ? view.item.name : fields.get("name");
    view.toggled = new Set(fields.getAll("plot"));
}

function attachAddress(view) {
    const atFirst = viewFields(view);
    let timer;
    const write = () => {
        const fields = viewFields(view);
        clearTimeout(timer);
        if (location.hash || fields !== atFirst)
            history.replaceState(null, "", `#${fields}`);
    };
    view.listen(() => {
        clearTimeout(timer);
        timer = setTimeout(write, ADDRESS_DELAY_MS);
    });

    // So that Back returns to the table or finding that was clicked.
    view.beforeVisit = () => {
        write();
        history.pushState(null, "");
    };
    addEventListener("popstate", () => readAddress(view));
    addEventListener("pagehide", write);

    readAddress(view);
    view.tell();
    if (viewFields(view) !== atFirst)
        document.getElementById("timeline").scrollIntoView({block: "start"});
}
