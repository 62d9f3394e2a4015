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

// Lets a click or the Enter key on an element that is no button do something.
function attachChoice(made, action) {
    made.tabIndex = 0;
    made.addEventListener("click", event => event.target.closest("button") || action());
    made.addEventListener("keydown", event => event.key === "Enter" && event.target === made && action());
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
        for (const name of ["card", "text", "muted", "rule", "gap", "mark"])
            this[name] = value(name);
        this.onBlock = value("on-block");
        this.lines = value("lines").split(" ");
        this.blocks = value("blocks").split(" ");
        this.font = `11px ${style.fontFamily}`;
        document.querySelectorAll(".swatch").forEach(made => made.repaint());
    },

    // Beyond the style sheet's, each hue lies far from those just before it.
    line(index) {
        return this.lines[index] ?? `hsl(${index * 137.5 % 360} 62% ${42 + index % 3 * 8}%)`;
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

// Shows paragraphs beside a place on the screen, or with none hides them.
function showTip(x, y, lines = []) {
    const tip = document.getElementById("tip");
    fill(tip, lines.filter(Boolean).map(line => element("p", line)));
    tip.hidden = lines.length === 0;
    if (tip.hidden)
        return;
    tip.style.left = tip.style.top = "0";
    const room = document.documentElement;
    const fits = y + 16 + tip.offsetHeight < room.clientHeight;
    const left = Math.max(Math.min(x + 14, room.clientWidth - tip.offsetWidth - 4), 0);
    tip.style.left = `${scrollX + left}px`;
    tip.style.top = `${scrollY + Math.max(fits ? y + 16 : y - tip.offsetHeight - 8, 0)}px`;
}
