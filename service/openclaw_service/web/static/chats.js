// The Chats page: the list of sessions, beside the one that is open.

import { firstRows, get } from "./api.js";
import { staffPill } from "./attention.js";
import { conversation } from "./conversation.js";
import { action, el, fill, pill, sync, toast } from "./dom.js";
import { chatAddress, senderOf, time, titleOf } from "./format.js";
import { oneAtATime } from "./pacing.js";
import { PAGE } from "./paging.js";
import { may } from "./roles.js";

const STATES = ["running", "draining", "debouncing", "idle"];
const MOST_FOUND = 500;
const SEARCH_AGAIN_MS = 5000; // A search reads every message, which is too much for each event.

export function chatsPage() {
  const narrow = oneAtATime(150, () => refreshList().catch(toast));
  const list = el("ul");
  const name = el("input", {
    type: "search",
    "aria-label": "Find a chat",
    placeholder: "Find by name",
    maxlength: 100,
    oninput: narrow,
  });
  const filter = el(
    "select",
    { "aria-label": "State", onchange: narrow },
    el("option", { value: "" }, "Any state"),
    STATES.map((state) => el("option", state)),
  );
  const more = action("Show more", () => refreshList((wanted *= 2)), "button.quiet.more");
  const yours = may("owner") && el("a.button", { href: "#/chats?session=" }, "Write");
  const pane = el("div.pane");
  const sidebar = el(
    "nav.sessions",
    { "aria-label": "Sessions" },
    el("header", name, filter, yours),
    list,
    more,
  );
  const node = el("div.chats", sidebar, pane);
  let wanted = PAGE;
  let reads = 0;
  let readAt = 0;
  let open;
  more.hidden = true;

  async function refreshList() {
    const mine = ++reads;
    readAt = Date.now();
    const [q, state] = [name.value.trim(), filter.value || null];
    const found = await (q ? named(q, state, wanted) : firstRows("sessions", { state }, wanted));
    if (mine !== reads) return;
    more.hidden = !found.more;
    list.dataset.empty = q || state ? "No session matches." : "No sessions here yet.";
    sync(list, found.items, sessionItem);
    markOpen();
  }

  const isFresh = () => name.value.trim() && Date.now() - readAt < SEARCH_AGAIN_MS;

  function markOpen() {
    for (const link of list.querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.key === open.key ? "true" : null;
    }
  }

  return {
    node,
    open(query) {
      node.classList.toggle("chosen", query.has("session"));
      open = conversation(query.get("session") || null, Number(query.get("entry")));
      fill(pane, open.node);
      markOpen();
    },
    close: () => open.close(),
    refresh: () => Promise.all([isFresh() || refreshList(), open.refresh().then(markOpen)]),
  };
}

async function named(q, state, wanted) {
  const found = await get("sessions/named", { q, limit: Math.min(wanted, MOST_FOUND) });
  const items = found.filter((session) => !state || session.state === state);
  return { items, more: found.length === wanted };
}

function sessionItem(session) {
  const { session_key: key, latest, state, queued } = session;
  const title = titleOf(key, latest);
  const speaker = latest && latest.chat_type !== "direct" ? `${senderOf(latest)}: ` : "";
  const initial = /[\p{L}\p{N}]/u.exec(title)?.[0].toUpperCase();
  return el(
    "li",
    el(
      "a",
      { href: chatAddress(key), title: key, "data-key": key },
      el("span.avatar", { "data-channel": latest?.channel, "aria-hidden": "true" }, initial),
      el("span.line", el("strong", { dir: "auto" }, title), time(session.updated_at)),
      el("span.preview", { dir: "auto" }, speaker, latest?.text === "" ? "(a file)" : latest?.text),
      el(
        "span.tags",
        latest?.channel,
        state !== "idle" && pill(state),
        staffPill(session),
        queued > 0 && `${queued} queued`,
      ),
    ),
  );
}
