// Lets pointer, wheel, touch and keys steer the view from the timeline's stage, and read from it.
//
// A spot is a `time` and a `level`, which counts the axis, the rows and the plots from the top.
// `timeline` gives the spot under an event and the one beside another, and shows or picks a spot.

function attachPointer(stage, view, timeline) {
    let press = null;
    const timeAt = event => timeline.spotAt(event).time;
    stage.addEventListener("pointerdown", event => {
        if (event.button === 0) {
            press = {event, spot: timeline.spotAt(event)};
            stage.setPointerCapture(event.pointerId);
        }
    });
    stage.addEventListener("pointermove", event => {
        if (!press) {
            timeline.point(timeline.spotAt(event), event.clientY);
        } else if (press.event.shiftKey) {
            view.pan(press.spot.time - timeAt(event));
            timeline.point(null);
        } else {
            timeline.point(null);
            timeline.cover(press.spot.time, timeAt(event));
        }
    });
    stage.addEventListener("pointerup", event => {
        const slack = event.pointerType === "touch" ? 10 : 3;
        if (press && Math.abs(event.clientX - press.event.clientX) <= slack) {
            timeline.pick(press.spot);
            timeline.point(press.spot, event.clientY);
        } else if (press) {
            timeline.point(null);
            if (!press.event.shiftKey)
                timeline.select(press.spot.time, timeAt(event));
        }
        press = null;
    });

    // A finger leaves as soon as it is lifted, and its reading stays until the next touch.
    for (const type of ["pointerleave", "pointercancel"])
        stage.addEventListener(type, event => {
            press = null;
            if (type === "pointercancel" || event.pointerType !== "touch")
                timeline.point(null);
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
        timeline.point(null);
        event.preventDefault();
    }, {passive: false});
}

function attachKeys(stage, view, timeline) {
    let spot = null;
    const move = (across, down) => {
        const inView = spot?.time >= view.from && spot.time <= view.to;
        spot = timeline.spotBeside(
            {level: spot?.level ?? 0, time: inView ? spot.time : view.from + view.span / 2},
            across, down);
        if (spot.time < view.from || spot.time > view.to)
            view.pan(spot.time - view.from - view.span / 2);
        view.tell();
        timeline.point(spot);
    };
    const steer = action => () => {
        action();
        timeline.point(null);
    };
    const zoomIn = steer(() => view.zoom(0.5, spot?.time >= view.from && spot.time <= view.to
        ? spot.time : undefined));
    const keys = new Map([
        ["+", zoomIn], ["=", zoomIn], ["-", steer(() => view.zoom(2))],
        ["ArrowLeft", steer(() => view.pan(-view.span / 4))],
        ["ArrowRight", steer(() => view.pan(view.span / 4))],
        ["0", steer(() => view.showAll())], ["Escape", steer(() => view.toggle(null))],
        ["Shift ArrowLeft", () => move(-1, 0)], ["Shift ArrowRight", () => move(1, 0)],
        ["Shift ArrowUp", () => move(0, -1)], ["Shift ArrowDown", () => move(0, 1)],
        ["Enter", () => spot && timeline.pick(spot)],
    ]);
    stage.tabIndex = 0;
    stage.addEventListener("keydown", event => {
        const action = event.shiftKey && keys.get(`Shift ${event.key}`) || keys.get(event.key);
        if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
            action();
            event.preventDefault();
        }
    });
    stage.addEventListener("blur", () => timeline.point(null));
}
