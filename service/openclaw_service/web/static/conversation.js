// One open session: its heading, who answers in it, its log and the composer.

import { find, firstRows, get, post } from "./api.js";
import { approvalRow } from "./approvals.js";
import { composer } from "./composer.js";
import { action, el, pill, sync } from "./dom.js";
import { chatAddress, isErased, time, titleOf } from "./format.js";
import { inspector } from "./inspector.js";
import { logView } from "./log-view.js";
import { PAGE } from "./paging.js";
import { control, may } from "./roles.js";
import { TO_THE_AGENT, asTheWriter, canWriteIn, isOwn, routeOf, targetsOf } from "./targets.js";

const USUAL_KEY = "agent:main:main";
const WELCOME =
  "Write to your agent here. Chats from your channels appear in the list as they arrive.";

/** With no key it is the owner's own chat, which has a session only after its first message. */
export function conversation(key, sought) {
  const heading = el(
    "div.title",
    el("h1", key ? titleOf(key) : may("owner") ? "Your chat" : "Chats"),
  );
  const buttons = el("div.buttons");
  const notes = el("ul.notes");
  const empty = key ? "" : may("owner") ? WELCOME : "Choose a chat from the list.";
  const blank = el("div.log", el("ol.items", { "data-empty": empty }));
  const writing = composer(onSent);
  const details = inspector();
  const toggle = action(
    "Details",
    () => (toggle.ariaPressed = node.classList.toggle("inspecting")),
    "button.toggle",
  );
  const back = el("a.back", { href: "#/chats", "aria-label": "All sessions" }, "‹");
  const header = el("header", back, heading, buttons, toggle);
  const node = el(
    "div.conversation",
    header,
    blank,
    el("footer", notes, writing.node),
    details.node,
  );
  const closed = new AbortController();
  let view, ownKey, chats;

  async function refresh() {
    if (may("owner")) ownKey ??= await ownSession();
    key ??= ownKey;
    if (!key) return writing.address("", may("owner") ? [TO_THE_AGENT] : []);
    if (!view) {
      view = logView(key, { sought, pressing, signal: closed.signal });
      blank.replaceWith(view.node);
    }
    const query = { sessionKey: key };
    const [session, itsChats, approvals] = await Promise.all([
      find("session", query),
      get("session/chats", query),
      firstRows("approvals", query, PAGE),
    ]);
    chats = itsChats;
    const isYours = key === (ownKey ?? USUAL_KEY);
    sync(heading, [[titleOf(key, chats[0]), session?.state ?? "no session"]], drawHeading);
    sync(buttons, session ? buttonsFor(session, isYours) : [], drawButton);
    sync(notes, [...staffing(session), ...approvals.items], drawNote);
    writing.address(isYours ? "" : key, targetsOf(key, session, chats, isYours));
    await view.refresh(session?.state);
    if (session) await details.refresh(session, view.log);
  }

  function drawHeading([title, state]) {
    return el("div", el("h1", { dir: "auto" }, title), pill(state), el("code", key));
  }

  function buttonsFor(session, isYours) {
    const wanted = session.staff_wanted_since;
    const canTakeOver = !session.taken_over_by && (wanted || !isYours || !chats.every(isOwn));
    return [
      session.state !== "idle" && !session.taken_over_by && ["Stop", "abort"],
      canTakeOver && ["Take over", "takeover"],
      (session.taken_over_by || wanted) && ["Release", "release"],
    ].filter((button) => button && may("operator"));
  }

  const drawButton = ([label, path]) => control(label, () => post(path, { sessionKey: key }));

  /** The owner can press a button in a local chat, where the UI is the chat's client. */
  function pressing(route, entryId) {
    const chat = chats.find((each) => JSON.stringify(routeOf(each)) === JSON.stringify(route));
    if (!chat || !canWriteIn(chat)) return null;
    return (text, index) => {
      const choice = `entry ${entryId}, choice ${index}`; // As the id, it makes one press of two.
      return post("messages", { ...asTheWriter(chat).fields, text, choice, id: choice });
    };
  }

  async function onSent({ sessionKey }) {
    key ??= ownKey = sessionKey;
    if (key !== sessionKey) location.hash = chatAddress(sessionKey);
    await view?.goToLatest();
  }

  return {
    node,
    refresh,
    close: () => closed.abort(),
    get key() {
      return key;
    },
  };
}

function staffing(session) {
  const { taken_over_by: by, taken_over_until: until, staff_wanted_since: since } = session ?? {};
  return by || since ? [{ by, until, since, reason: session.handoff_reason }] : [];
}

function drawNote(note) {
  if (note.tool) return approvalRow(note);
  const { by, until, since, reason } = note;
  return el(
    "li",
    by && [
      el("strong", el("bdi", by)),
      " has taken over",
      until && [" until ", time(until)],
      ", and the agent is silent. ",
    ],
    since && ["Waiting for staff since ", time(since), reason ? [": ", el("bdi", reason)] : "."],
  );
}

async function ownSession() {
  const { items } = await get("messages", { conversation: "main" });
  const isDirect = (m) => m.chat_type === "direct" && !m.thread;
  const counts = (m) => m.status !== "rejected" && !isErased(m);
  return items.find((m) => isOwn(m) && isDirect(m) && counts(m))?.session_key;
}
