// Builds the page. Text only ever enters it as text nodes and attribute values.

// `kind` is a tag and its classes, as in "p.muted". Children that are falsy are left out.
function element(kind, ...children) {
    const [tag, ...classes] = kind.split(".");
    const made = document.createElement(tag);
    made.classList.add(...classes);
    fill(made, children.flat());
    return made;
}

function fill(parent, children) {
    parent.replaceChildren();
    for (const child of children)
        if (child)
            parent.append(typeof child === "string" ? printable(child) : child);
}

function button(text, action, label) {
    const made = element("button", text);
    made.addEventListener("click", action);
    if (label)
        made.ariaLabel = made.title = label;
    return made;
}

function section(title, tools, ...children) {
    const made = element("section", element("div.bar", element("h2", title), tools), children);
    made.id = title.toLowerCase().replace(/\W+/g, "-");
    return made;
}

// The style sheet's colours, for canvases.
const theme = {
    read() {
        const style = getComputedStyle(document.body);
        const value = name => style.getPropertyValue(`--${name}`).trim();
        for (const name of ["card", "text", "muted", "rule", "accent", "gap", "mark"])
            this[name] = value(name);
        this.onBlock = value("on-block");
        this.lines = value("lines").split(" ");
        this.blocks = value("blocks").split(" ");
        this.font = `11px ${style.fontFamily}`;
        document.querySelectorAll(".swatch").forEach(made => made.repaint());
    },

    line(index) {
        return this.lines[index % this.lines.length];
    },

    block(index) {
        return this.blocks[index % this.blocks.length];
    },
};

// `colour` is a function, since the theme can change.
function swatch(colour) {
    const made = element("i.swatch");
    made.repaint = () => made.style.background = colour();
    made.repaint();
    return made;
}

// Shows paragraphs beside the pointer, or with none hides them.
function showTip(event, lines = []) {
    const tip = document.getElementById("tip");
    fill(tip, lines.filter(Boolean).map(line => element("p", line)));
    tip.hidden = lines.length === 0;
    if (tip.hidden)
        return;
    tip.style.left = tip.style.top = "0";
    const room = document.documentElement;
    const below = event.clientY + 16;
    const fits = below + tip.offsetHeight < room.clientHeight;
    tip.style.left = `${Math.min(event.clientX + 14, room.clientWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 8}px`;
}
