// Markdown as elements. The gateway parses it, with the parser that formats replies for chats.

import { ask } from "./api.js";
import { el } from "./dom.js";

const MAX_DEPTH = 60;
const BATCH_CHARS = 100_000;
const LINK = { target: "_blank", rel: "noopener noreferrer" };

/** Maps each text to its parts, and asks the gateway only about those that are not `known`. */
export async function parse(texts, known = new Map()) {
  const parsed = new Map(texts.map((text) => [text, known.get(text)]));
  const unknown = [...parsed.keys()].filter((text) => !parsed.get(text));
  while (unknown.length) {
    let chars = 0;
    const over = unknown.findIndex((text) => (chars += text.length + 500) > BATCH_CHARS);
    const batch = unknown.splice(0, over < 0 ? Infinity : Math.max(over, 1));
    const answers = await ask("markdown", { texts: batch }).then(
      (response) => response.json(),
      (error) => (error.status ? [] : Promise.reject(error)), // Too long, so it stays as written.
    );
    batch.forEach((text, n) => parsed.set(text, answers[n] ?? asWritten(text)));
  }
  return parsed;
}

export const asWritten = (text) => [{ tag: "p" }, text, null];

/** A string is text, an object opens an element, and null closes one. */
export function prose(parts) {
  const open = [el("div.prose")];
  for (const part of parts) {
    if (part === null) open.pop();
    else if (typeof part === "string") open.at(-1).append(part);
    else open.push(open.length < MAX_DEPTH ? element(part, open.at(-1)) : open.at(-1));
  }
  return open[0];
}

function element({ tag, href, value }, parent) {
  if (tag === "table") parent = parent.appendChild(el("div.table"));
  if (tag === "a") return parent.appendChild(el("a", { href, title: href, ...LINK }));
  const selector = /^h\d$/.test(tag) ? "h3" : tag === "spoiler" ? "span.spoiler" : tag;
  const dir = parent.className === "prose" && tag !== "pre" && "auto";
  return parent.appendChild(el(selector, { value, dir }));
}
