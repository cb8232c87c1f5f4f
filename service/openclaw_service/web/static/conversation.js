// One open session: its heading, its log with the answer as it streams, and the composer.

import { get, post } from "./api.js";
import { composer } from "./composer.js";
import { action, el, fill, pill, sync } from "./dom.js";
import { chatAddress, titleOf } from "./format.js";
import { inspector } from "./inspector.js";
import { drafts } from "./live.js";
import { drawDraft, drawItem } from "./log-items.js";
import { SessionLog } from "./session-log.js";

const NEAR_THE_END_PX = 80;
const WELCOME =
  "Write to your agent here. Chats from your channels appear in the list as they arrive.";

/** With no key it is the owner's own chat, which has a session only after its first message. */
export function conversation(key, soughtEntry) {
  const heading = el("div.title", el("h1", "Your chat"));
  const stop = action("Stop", () => post("abort", { sessionKey: key }));
  const earlier = action("Show earlier", showEarlier, "button.quiet");
  const items = el("ol.items", { "data-empty": key ? "Nothing has been said yet." : WELCOME });
  const draft = el("div.items", { "aria-hidden": "true" });
  const waiting = el("ol.items");
  const scroller = el(
    "div.log",
    { role: "log", "aria-label": "Transcript", tabindex: 0 },
    earlier,
    items,
    draft,
    waiting,
  );
  const writing = composer(onSent);
  const details = inspector();
  const toggle = action(
    "Details",
    () => (toggle.ariaPressed = node.classList.toggle("inspecting")),
    "button.toggle",
  );
  const back = el("a.back", { href: "#/chats", "aria-label": "All sessions" }, "‹");
  const header = el("header", back, heading, stop, toggle);
  const node = el("div.conversation", header, scroller, writing.node, details.node);
  const closed = new AbortController();
  let log, session, frame;
  stop.hidden = earlier.hidden = true;

  async function refresh() {
    key ??= await ownSession();
    if (!key) return;
    log ??= new SessionLog(key);
    [session] = await Promise.all([get("session", { sessionKey: key }), log.readLatest()]);
    while (soughtEntry && !log.reaches(soughtEntry)) await log.readEarlier();
    sync(heading, [[titleOf(session), session.state]], drawHeading);
    stop.hidden = session.state === "idle";
    writing.address(session);
    draw();
    revealSought();
    await details.refresh(session, log.queue);
  }

  function drawHeading([title, state]) {
    return el("div", el("h1", { dir: "auto" }, title), pill(state), el("code", key));
  }

  function draw() {
    const atTheEnd =
      scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
    earlier.hidden = !log.hasEarlier;
    sync(items, log.said(), drawItem);
    sync(waiting, log.waiting(), drawItem);
    fill(draft, session.state === "running" && drawDraft(drafts.get(key)));
    if (atTheEnd) scroller.scrollTo(0, scroller.scrollHeight);
  }

  function drawSoon() {
    cancelAnimationFrame(frame);
    if (session) frame = requestAnimationFrame(draw);
  }

  async function showEarlier() {
    await log.readEarlier();
    const fromTheEnd = scroller.scrollHeight - scroller.scrollTop;
    draw();
    scroller.scrollTo(0, scroller.scrollHeight - fromTheEnd);
  }

  function revealSought() {
    const found = items.querySelector(`[data-entry="${soughtEntry}"]`);
    found?.classList.add("sought");
    found?.scrollIntoView({ block: "center" });
    soughtEntry = 0;
  }

  function onSent({ sessionKey }) {
    key ??= sessionKey;
    if (key !== sessionKey) location.hash = chatAddress(sessionKey);
    scroller.scrollTo(0, scroller.scrollHeight);
  }

  function onEntry({ detail: entry }) {
    if (entry.session_key !== key) return;
    log?.add(entry);
    drawSoon();
  }

  addEventListener("entry", onEntry, { signal: closed.signal });
  addEventListener("delta", ({ detail }) => detail === key && drawSoon(), {
    signal: closed.signal,
  });
  return {
    node,
    refresh,
    close: () => closed.abort(),
    get key() {
      return key;
    },
  };
}

async function ownSession() {
  const { items } = await get("messages", { conversation: "main" });
  const isOwn = (m) =>
    m.channel === "local" &&
    m.kind === "chat" &&
    m.chat_type === "direct" &&
    !m.sender_id &&
    !m.thread;
  return items.find((message) => isOwn(message) && message.status !== "rejected")?.session_key;
}
