// The Chats page: the list of sessions, beside the one that is open.

import { get } from "./api.js";
import { conversation } from "./conversation.js";
import { action, el, fill, pill, sync } from "./dom.js";
import { chatAddress, senderOf, time, titleOf } from "./format.js";

const PAGE = 50;
const STATES = ["running", "draining", "debouncing", "idle"];

export function chatsPage() {
  const list = el("ul", { "data-empty": "No sessions here yet." });
  const filter = el(
    "select",
    { "aria-label": "State", onchange: refreshList },
    el("option", { value: "" }, "Any state"),
    STATES.map((state) => el("option", state)),
  );
  const more = action("Show more", () => refreshList({ wanted: shown + PAGE }), "button.quiet");
  const yours = el("a.button", { href: "#/chats?session=" }, "Write");
  const pane = el("div.pane");
  const sidebar = el(
    "nav.sessions",
    { "aria-label": "Sessions" },
    el("header", filter, yours),
    list,
    more,
  );
  const node = el("div.chats", sidebar, pane);
  let shown = PAGE;
  let open;

  async function refreshList({ wanted = shown } = {}) {
    const sessions = [];
    let before = null;
    do {
      const page = await get("sessions", { state: filter.value || null, before, limit: PAGE });
      sessions.push(...page.items);
      before = page.next;
    } while (before && sessions.length < wanted);
    shown = wanted;
    more.hidden = !before;
    sync(list, sessions, sessionItem);
    markOpen();
  }

  function markOpen() {
    for (const link of list.querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.key === open.key ? "true" : null;
    }
  }

  return {
    node,
    open(query) {
      node.classList.toggle("chosen", query.has("session"));
      open?.close();
      open = conversation(query.get("session") || null, Number(query.get("entry")));
      fill(pane, open.node);
      markOpen();
    },
    refresh: () => Promise.all([refreshList(), open.refresh().then(markOpen)]),
  };
}

function sessionItem(session) {
  const { session_key: key, latest, state, queued } = session;
  const title = titleOf(session);
  const speaker = latest && latest.chat_type !== "direct" ? `${senderOf(latest)}: ` : "";
  const initial = /[\p{L}\p{N}]/u.exec(title)?.[0].toUpperCase();
  return el(
    "li",
    el(
      "a",
      { href: chatAddress(key), title: key, "data-key": key },
      el("span.avatar", { "data-channel": latest?.channel, "aria-hidden": "true" }, initial),
      el("span.line", el("strong", { dir: "auto" }, title), time(session.updated_at)),
      el("span.preview", { dir: "auto" }, speaker, latest?.text),
      el(
        "span.tags",
        latest?.channel,
        state !== "idle" && pill(state),
        queued > 0 && `${queued} queued`,
      ),
    ),
  );
}
