// Beside a session's log: its states over time, its queue, its history buffer and its totals.

import { get } from "./api.js";
import { el, section, sync } from "./dom.js";
import { compact, dollars, tokensIn } from "./format.js";
import { STEPS, timeline } from "./timeline.js";
import { messageRow } from "./trace.js";

export function inspector() {
  const queue = section("Queue", "Nothing waits.", messageRow);
  const history = section("History buffer", "No group messages are held.", (m) =>
    messageRow({ ...m, status: "history" }),
  );
  const states = el("div");
  const facts = el("dl.facts");
  const node = el(
    "aside.inspector",
    { "aria-label": "Details" },
    el("section", el("h2", "State machine"), states),
    queue.node,
    history.node,
    el("section", el("h2", "Session"), facts),
  );

  async function refresh(session, waiting) {
    const sessionKey = session.session_key;
    const [held, transitions, usage] = await Promise.all([
      get("history", { sessionKey }),
      get("transitions", { sessionKey, limit: STEPS }),
      get("usage", { sessionKey, by: "session" }),
    ]);
    queue.show(waiting);
    history.show(held.items);
    sync(states, [transitions.items], timeline);
    sync(facts, factsOf(session, usage[0]), ([name, value]) =>
      el("div", el("dt", name), el("dd", value)),
    );
  }

  return { node, refresh };
}

function factsOf(session, usage) {
  const settings = Object.entries(JSON.parse(session.settings) ?? {});
  return [
    ["Agent", session.agent_id],
    ["Model calls", usage?.calls ?? 0],
    ["Tokens", compact(usage ? tokensIn(usage) : 0)],
    ["Cost", dollars(usage?.cost ?? null)],
    ["Compactions", session.compactions],
    ...settings.map(([name, value]) => [
      name.replaceAll("_", " "),
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  ];
}
