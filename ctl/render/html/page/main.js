function main() {
    const model = new Model(JSON.parse(document.getElementById("data").textContent));
    const view = new View(model);
    const tables = (...kinds) => kinds.map(describe => tablePart(describe, model, view));
    theme.read();

    document.title = printable(`${pageTitle(model.report)} · gpureel`);
    fill(document.querySelector("main"), [
        headerPart(model), findingsPart(model, view), tilesPart(model), noticesPart(model),
        ...tables(rangesTable), new Timeline(model, view).section,
        ...tables(ranksTable, categoriesTable, kernelsTable, rooflineTable, copiesTable, callsTable),
        ...tables(hostsTable, gpusTable, componentsTable, hostProcessesTable, runsTable),
        element("div.sections", tables(momentsTable, countsTable, valuesTable, processesTable)),
        ...tables(metricsTable),
        element("footer", `Made by gpureel ${model.release}`),
    ]);
    attachAddress(view);

    // A reading that a finger asked for stays until the next touch.
    addEventListener("pointerdown", () => showTip(), {capture: true});

    // No frame is drawn while the browser lays a page out for paper, so this draws at once.
    const paper = matchMedia("print");
    const redraw = printing => {
        view.printing = printing;
        theme.read();
        view.tell();
    };
    addEventListener("beforeprint", () => redraw(true));
    addEventListener("afterprint", () => redraw(false));
    paper.addEventListener("change", () => redraw(paper.matches));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw(view.printing));
    addEventListener("resize", () => view.changed());
}

main();
