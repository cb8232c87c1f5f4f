// Building the page. A string is always a text node, so chat text never becomes markup.

/** `el("a.chip", { href }, "text", child)`. Children that are null, false or "" are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const drawnFrom = new WeakMap();

/** Show one child per item. Unchanged items keep their node, with its focus and selection. */
export function sync(parent, items, draw) {
  const kept = new Map([...parent.children].map((node) => [drawnFrom.get(node), node]));
  const unfolded = [...parent.querySelectorAll("[data-fold][open]")].map((d) => d.dataset.fold);
  const nodes = items.map((item) => {
    const source = JSON.stringify(item);
    const node = kept.get(source) ?? draw(item);
    drawnFrom.set(node, source);
    if (kept.delete(source)) return node;
    for (const fold of node.querySelectorAll("[data-fold]"))
      fold.open = unfolded.includes(fold.dataset.fold);
    return node;
  });
  const staying = new Set(nodes);
  for (const node of [...parent.children]) if (!staying.has(node)) node.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

let toastTimer;

/** Takes an error, or anything else with a `message`. */
export function toast({ message }) {
  const node = fill(document.getElementById("toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), 8000);
}

/** A button that does one thing at a time, and says so if that fails. */
export function action(label, run, selector = "button") {
  let busy = false;
  async function onclick(event) {
    if (busy) return;
    busy = true;
    await Promise.resolve(run(event)).catch(toast);
    busy = false;
  }
  return el(selector, { type: "button", onclick }, label);
}

export const pill = (status, words = status) => el("span.pill", { "data-status": status }, words);
export const meta = (...parts) => el("div.meta", parts);
export const problem = (text) => text && el("p.error", text);
export const excerpt = (text) => text && el("p.excerpt", { dir: "auto" }, text);
export const labelled = (label, text) =>
  text && [el("h4", label), el("pre", { tabindex: 0 }, text)];

/** It stays open when it is drawn again with the same `id`. */
export const folded = (id, title, ...body) =>
  el("details.fold", { "data-fold": id }, el("summary", title), body);

export const row = (about, ...buttons) =>
  el("li.with-buttons", el("div", about), el("div.buttons", buttons));

export function field(label, input) {
  input.ariaLabel = label; // Or the name of a select would include its options.
  return el("label.field", el("span", label), input);
}

export const options = (labels) =>
  Object.entries(labels).map(([value, label]) => el("option", { value }, label));

/** A heading over a list. With no items it says `empty`, or without that is hidden. */
export function section(title, draw, empty) {
  const list = el("ul.rows", { "data-empty": empty });
  const header = el("header", el("h2", title));
  const node = el("section", { "aria-label": title, hidden: !empty }, header, list);
  function show(items) {
    sync(list, items, draw);
    node.hidden = !empty && !items.length;
  }
  return { node, header, show };
}

export function table(columns, rows) {
  const cell = (value) =>
    value === null ? el("td.muted", "NULL") : el("td", { dir: "auto" }, value);
  const head = el(
    "thead",
    el(
      "tr",
      columns.map((name) => el("th", { scope: "col" }, name)),
    ),
  );
  const body = el(
    "tbody",
    rows.map((row) => el("tr", row.map(cell))),
  );
  return el("div.table", { tabindex: 0 }, el("table", head, body));
}
