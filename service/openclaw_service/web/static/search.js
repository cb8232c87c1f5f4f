// The Search page: words in any transcript, or a message's trace by its number.

import { get } from "./api.js";
import { action, el, fill, toast } from "./dom.js";
import { withoutPaths } from "./files.js";
import { chatAddress, time } from "./format.js";
import { showTrace } from "./trace.js";

export function searchPage() {
  const input = el("input", {
    type: "search",
    "aria-label": "Words",
    placeholder: "Words, or #12 to trace message 12",
  });
  const hits = el("ul.rows", { hidden: true, "data-empty": "No entry holds all of those words." });
  const more = action("Show more", () => search(next), "button.quiet");
  const form = el("form.bar", { role: "search", onsubmit }, input, el("button.primary", "Search"));
  let words, next;
  more.hidden = true;

  function onsubmit(event) {
    event.preventDefault();
    const [, id] = /^#(\d+)$/.exec(input.value.trim()) ?? [];
    if (id) return showTrace(id).catch(toast);
    words = input.value;
    search(null).catch(toast);
  }

  async function search(before) {
    const q = words;
    if (!before) hits.hidden = more.hidden = true;
    const page = await get("search", { q, before });
    if (q !== words) return;
    fill(hits, before && [...hits.children], page.items.map(hit)).hidden = false;
    next = page.next;
    more.hidden = next === null;
  }

  return { node: el("div.page", el("h1", "Search"), form, hits, more), open: () => input.focus() };
}

function hit({ id, session_key: key, role, created_at: at, snippet, matched }) {
  const about = el("div.meta", el("span", role), el("code", key), time(at));
  return el(
    "li",
    el(
      "a.hit",
      { href: chatAddress(key, id) },
      el("p", { dir: "auto" }, marked(withoutPaths(snippet), matched)),
      about,
    ),
  );
}

function marked(text, [word, ...others]) {
  if (!word) return text;
  return text
    .split(word)
    .map((part, index) => [index > 0 && el("mark", word), marked(part, others)]);
}
