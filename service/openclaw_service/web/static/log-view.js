// A session's log on the screen. It stays at the end, or else at the place that is being read.

import { action, el, fill, sync } from "./dom.js";
import { drafts } from "./live.js";
import { drawDraft, drawItem } from "./log-items.js";
import { parse } from "./markdown.js";
import { oneAtATime } from "./pacing.js";
import { SessionLog } from "./session-log.js";

const AT_THE_END_PX = 4;
const DRAFT_PAUSE_MS = 80;
const MOST_ROWS = 1000;

/** With `sought`, it opens at that entry. It listens for events until `signal` ends. */
export function logView(key, { sought, pressing, signal }) {
  const log = new SessionLog(key);
  const earlier = action("Show earlier", () => log.readEarlier().then(draw), "button.quiet.more");
  const later = action("Show later", showLater, "button.quiet.more");
  const latest = action("Go to the latest", goToLatest, "button.latest");
  const items = el("ol.items");
  const draft = el("div.items", { "aria-hidden": "true" });
  const waiting = el("ol.items");
  const content = el("div", earlier, items, draft, waiting, later);
  const node = el(
    "div.log",
    { role: "log", "aria-label": "Transcript", tabindex: 0, onscroll: noteScroll },
    content,
    latest,
  );
  const resizing = new ResizeObserver(stayAtTheEnd);
  let following = !sought;
  let scrolledTo = 0;
  let opened = false;
  let running = false;
  earlier.hidden = later.hidden = latest.hidden = true;

  async function refresh(state) {
    if (!opened || (following && log.entries.all.length > MOST_ROWS))
      await log.open(opened ? 0 : sought);
    else await log.refresh();
    if (following && log.hasLater) await log.open();
    running = state === "running";
    draw();
    if (!opened) reveal();
    opened = true;
    redrawDraft();
  }

  function draw() {
    const { said, waiting: queue } = log.items();
    keepingThePlace(() => {
      earlier.hidden = !log.hasEarlier;
      later.hidden = !log.hasLater;
      items.dataset.empty = queue.length || log.hasEarlier ? "" : "Nothing has been said here.";
      sync(items, said, drawOne);
      sync(waiting, queue, drawOne);
      if (!drafts.has(key)) showDraft();
    });
  }

  function drawOne(item) {
    const drawn = drawItem(item, pressing);
    soughtIn([drawn, ...drawn.children])?.classList.add("sought");
    return drawn;
  }

  const soughtIn = (nodes) => nodes.findLast(({ dataset }) => dataset.item === `entry ${sought}`);

  function reveal() {
    const found = items.querySelector(".sought");
    if (found?.matches("details")) found.open = true;
    found?.scrollIntoView({ block: found.offsetHeight < node.clientHeight ? "center" : "start" });
    following = !found;
    stayAtTheEnd();
  }

  const redrawDraft = oneAtATime(DRAFT_PAUSE_MS, async () => {
    const live = drafts.get(key);
    if (!live) return;
    const { text, reasoning } = live;
    const parsed = text && (await parse([text]).catch(() => null))?.get(text);
    if (drafts.get(key) === live) showDraft(parsed, reasoning);
  });

  function showDraft(parts, reasoning) {
    fill(draft, running && !log.hasLater && drawDraft(parts, reasoning));
  }

  function keepingThePlace(change) {
    noteScroll();
    const edge = node.getBoundingClientRect().top;
    const top = (item) => item.getBoundingClientRect().top;
    const read =
      [...items.children].find((item) => item.dataset.item && top(item) >= edge) ??
      items.lastElementChild;
    const before = read && top(read);
    change();
    const same = read && items.querySelector(`[data-item="${read.dataset.item}"]`);
    if (same && !following) node.scrollTop += top(same) - before;
    stayAtTheEnd();
  }

  function noteScroll() {
    const atTheEnd = node.scrollHeight - node.scrollTop - node.clientHeight < AT_THE_END_PX;
    if (atTheEnd) following ||= opened && !log.hasLater;
    else if (node.scrollTop < scrolledTo) following = false;
    scrolledTo = node.scrollTop;
    latest.hidden = following || !opened;
  }

  function stayAtTheEnd() {
    if (following) node.scrollTop = node.scrollHeight;
    scrolledTo = node.scrollTop;
    latest.hidden = following;
  }

  async function showLater() {
    await log.readLater();
    const { scrollTop } = node;
    draw();
    following = false;
    node.scrollTop = scrollTop;
  }

  async function goToLatest() {
    if (log.hasLater) await log.open().then(draw);
    following = true;
    stayAtTheEnd();
  }

  const listen = (name, react) => addEventListener(name, ({ detail }) => react(detail), { signal });
  listen("delta", (of) => of === key && redrawDraft());
  listen("status", (change) => change.session_key === key && log.noteStatus(change));
  listen("connection", () => log.noteOutage());
  resizing.observe(content);
  resizing.observe(node);
  signal.addEventListener("abort", () => resizing.disconnect());
  return { node, log, refresh, goToLatest };
}
