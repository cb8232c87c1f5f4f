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
  const nodes = items.map((item) => {
    const source = JSON.stringify(item);
    const node = kept.get(source) ?? draw(item);
    kept.delete(source);
    drawnFrom.set(node, source);
    return node;
  });
  for (const node of kept.values()) node.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

let toastTimer;

export function toast(error) {
  const node = fill(document.getElementById("toast"), error.message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), 8000);
}

/** A button that does one thing at a time, and says so if that fails. */
export function action(label, run, selector = "button") {
  let busy = false;
  async function onclick() {
    if (busy) return;
    busy = true;
    await Promise.resolve(run()).catch(toast);
    busy = false;
  }
  return el(selector, { type: "button", onclick }, label);
}

export const pill = (status) => el("span.pill", { "data-status": status }, status);

/** A heading over a list, which says `empty` while it has no items. */
export function section(title, empty, draw) {
  const list = el("ul.rows", { "data-empty": empty });
  return { node: el("section", el("h2", title), list), show: (items) => sync(list, items, draw) };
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
