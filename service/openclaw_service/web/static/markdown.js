// The Markdown that models write, as elements. HTML stays text, and an image is only a link.

import { el } from "./dom.js";

// Every repeat is bounded, so that no text takes long.
const INLINE =
  /`([^`\n]{1,500})`|\*\*([^*\n]{1,500})\*\*|\*([^*\s][^*\n]{0,500})\*|!?\[([^[\]\n]{1,200})\]\((https?:\/\/[^\s()]{1,2000})\)/g;
const FENCE = /^ {0,8}(`{3,20}|~{3,20})/;
const ITEM = /^ {0,8}(?:[-*+]|(\d{1,9})[.)]) /;
const HEADING = /^#{1,6} /;
const RULER = /^[\s|:-]+$/;

/** For each kind of block: which lines belong to it, and how a run of them is drawn. */
const BLOCKS = [
  [/^\s*$/, () => null],
  [HEADING, (lines) => lines.map((line) => el("h3", inline(line.replace(HEADING, ""))))],
  [/^---+$/, () => el("hr")],
  [/^>/, (lines) => el("blockquote", inline(lines.map((line) => line.slice(1).trim()).join("\n")))],
  [ITEM, list],
  [/^\|/, grid],
  [/^/, (lines) => el("p", { dir: "auto" }, inline(lines.join("\n")))],
];

export function markdown(text) {
  const lines = text.split(/\r?\n/);
  const kindOf = (line) => !FENCE.test(line) && BLOCKS.find(([pattern]) => pattern.test(line));
  const blocks = [];
  for (let start = 0, end = 1; start < lines.length; start = end++) {
    const kind = kindOf(lines[start]);
    if (kind) {
      while (end < lines.length && kindOf(lines[end]) === kind) end++;
      blocks.push(kind[1](lines.slice(start, end)));
    } else {
      const [, fence] = FENCE.exec(lines[start]);
      while (end < lines.length && !lines[end].trim().startsWith(fence)) end++;
      blocks.push(el("pre", { tabindex: 0 }, lines.slice(start + 1, end++).join("\n")));
    }
  }
  return el("div.prose", blocks);
}

function list(lines) {
  const [, start] = ITEM.exec(lines[0]);
  const items = lines.map((line) => el("li", inline(line.replace(ITEM, ""))));
  return el(start ? "ol" : "ul", { start, dir: "auto" }, items);
}

function grid(lines) {
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split("|");
  const row = (line, index) =>
    el(
      "tr",
      cells(line).map((cell) => el(index ? "td" : "th", inline(cell.trim()))),
    );
  return el("div.table", el("table", lines.filter((line) => !RULER.test(line)).map(row)));
}

function inline(text) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(INLINE)) {
    parts.push(text.slice(done, match.index), span(match));
    done = match.index + match[0].length;
  }
  return [...parts, text.slice(done)];
}

function span([, code, strong, emphasis, label, href]) {
  if (code) return el("code", code);
  if (strong) return el("strong", inline(strong));
  if (emphasis) return el("em", emphasis);
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}
