// Beside a session's log: its states over time, what waits, who writes, and its totals.

import { get } from "./api.js";
import { el, meta, row, section, sync } from "./dom.js";
import { compact, dollars, senderOf, tokensIn } from "./format.js";
import { pagedSection } from "./paging.js";
import { blockButton, unblockButton } from "./people.js";
import { scheduleRow } from "./schedules.js";
import { STEPS, timeline } from "./timeline.js";
import { messageRow } from "./trace.js";

export function inspector() {
  const queue = section("Queue", messageRow);
  const history = section("History buffer", (m) => messageRow({ ...m, status: "history" }));
  const schedules = pagedSection("Schedules", "schedules", scheduleRow);
  const people = section("People", personRow);
  const states = el("div");
  const facts = el("dl.facts");
  const node = el(
    "aside.inspector",
    { "aria-label": "Details" },
    el("section", el("h2", "State machine"), states),
    queue.node,
    history.node,
    schedules.node,
    people.node,
    el("section", el("h2", "Session"), facts),
  );

  async function refresh(session, log) {
    const sessionKey = session.session_key;
    const [held, transitions, usage, blocks] = await Promise.all([
      get("history", { sessionKey }),
      get("transitions", { sessionKey, limit: STEPS }),
      get("usage", { sessionKey, by: "session" }),
      get("senders/blocked"),
      schedules.refresh({ sessionKey, status: "active" }),
    ]);
    people.show(peopleIn(log.messages.all, blocks));
    queue.show(log.queue);
    history.show(held.items);
    sync(states, [transitions.items], timeline);
    sync(facts, factsOf(session, usage[0]), ([name, value]) =>
      el("div", el("dt", name), el("dd", value)),
    );
  }

  return { node, refresh };
}

function peopleIn(messages, blocks) {
  const people = new Map();
  for (const { channel, sender_id, sender_name } of messages) {
    const blocked = blocks.some((b) => b.channel === channel && b.sender_id === sender_id);
    const person = { channel, sender_id, sender_name, blocked };
    if (sender_id) people.set(`${channel}:${sender_id}`, person);
  }
  return [...people.values()];
}

const personRow = (person) =>
  row(
    [el("bdi", senderOf(person)), meta(`${person.channel} ${person.sender_id}`)],
    (person.blocked ? unblockButton : blockButton)(person),
  );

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
