// A session's rows, merged into what its log shows: the transcript, and what is kept out of it.

import { senderOf } from "./format.js";
import { asWritten } from "./markdown.js";
import { routeOf } from "./targets.js";

const SHOWN_ELSEWHERE = ["debouncing", "queued", "running", "answered", "silent"];
const MAKES_NO_ENTRY = ["debouncing", "command", "rejected", "history", "context"];

/** What staff and schedules deliver is sent word for word. */
export const isMarkdown = ({ role, run_id: run, author }) =>
  role === "summary" || (role === "assistant" && Boolean(run || !author));

/** Another channel's row has lost its markup already. */
export const isLocalAside = (reply) => reply.channel === "local" && reply.kind === "command";

const isAside = (reply) =>
  ["command", "notice", "staff"].includes(reply.kind) || reply.status === "failed";

export function itemsOf({ entries, messages, replies, queue }, partsOf) {
  const left = { messages: new Set(messages), replies: new Set(replies) };
  const transcript = [...transcriptOf(entries, messages, left, partsOf)];
  const untaken = [...left.messages]
    .filter(({ status }) => !SHOWN_ELSEWHERE.includes(status))
    .map((message) => ({ at: message.received_at, message }));
  const asides = [...left.replies].filter(isAside).map((reply) => {
    const parts = (isLocalAside(reply) ? partsOf : asWritten)(reply.text);
    return { at: reply.created_at, reply, parts };
  });
  // The sort is stable, so at one instant a command comes before its acknowledgement.
  const said = [...untaken, ...transcript, ...asides].sort((a, b) => (a.at > b.at) - (a.at < b.at));
  const byId = new Map(messages.map((message) => [message.id, message]));
  const waiting = queue
    .filter(({ id }) => !byId.has(id) || left.messages.has(byId.get(id)))
    .map((row) => ({ message: byId.get(row.id) ?? row }));
  return { said, waiting };
}

/** Each entry takes its own messages and replies out of those that are `left`. */
function* transcriptOf(entries, messages, left, partsOf) {
  const messagesOf = Map.groupBy(messages, (message) => message.run_id);
  const answersOf = Map.groupBy(
    entries.filter(({ role }) => role === "assistant"),
    (entry) => entry.run_id,
  );
  const calls = new Map();

  function asked(entry) {
    if (entry.author === "gateway") return { note: entry.content.replace(/^\[|\]$/g, "") };
    const sources = sourcesOf(entry, left.messages);
    const ofRun = (entry.run_id && messagesOf.get(entry.run_id)) || [];
    const again = !sources.length && !entry.media && ofRun.find((m) => m.text === entry.content);
    if (again) return { note: `Message ${again.id} gets another turn` };
    const isTheirs = (m) => m.sender_id && m.sender_id === entry.sender_id;
    return { sources, name: senderOf(sources[0] ?? messages.findLast(isTheirs) ?? entry) };
  }

  function answered(entry) {
    const made = JSON.parse(entry.tool_calls) ?? [];
    for (const call of made) calls.set(call.id, call);
    const source = entry.run_id
      ? messagesOf.get(entry.run_id)?.at(-1)
      : deliveryOf(entry, left.messages);
    // A run's replies go with its last entry, unless the `message` tool had sent them before.
    const next = answersOf.get(entry.run_id)?.find(({ id }) => id > entry.id);
    const isDue = (reply) =>
      !next || (made.some(({ name }) => name === "message") && reply.created_at < next.created_at);
    const carries = (reply) =>
      entry.run_id
        ? reply.run_id === entry.run_id && isDue(reply)
        : reply.message_id === source?.id;
    return {
      parts: (isMarkdown(entry) ? partsOf : asWritten)(entry.content),
      calls: made,
      chunks: take(left.replies, (reply) => reply.kind === "answer" && carries(reply)),
      source: source && { id: source.id, route: routeOf(source) },
    };
  }

  for (const [index, entry] of entries.entries()) {
    const { created_at: at, role } = entry;
    if (index && entry.session_id !== entries[index - 1].session_id)
      yield { at, note: "New session" };
    if (role === "tool" && calls.has(entry.call_id)) calls.get(entry.call_id).result = entry;
    else if (role === "summary") yield { at, entry, parts: partsOf(entry.content) };
    else yield { at, entry, ...{ user: asked, assistant: answered }[role]?.(entry) };
  }
}

function take(rows, isWanted, most = Infinity) {
  const taken = [...rows].filter(isWanted).slice(0, most);
  for (const row of taken) rows.delete(row);
  return taken;
}

/** The messages that a `user` entry was made of. One that was held or retried has another run. */
function sourcesOf(entry, messages) {
  const could = (m) =>
    m.sender_id === entry.sender_id &&
    m.kind !== "delivery" &&
    m.received_at <= entry.created_at &&
    !MAKES_NO_ENTRY.includes(m.status);
  const ofRun = (m) => could(m) && m.run_id !== null && m.run_id === entry.run_id;
  const quoted = (m) => m.text !== null && entry.content.includes(m.text);
  const same = take(messages, (m) => ofRun(m) && quoted(m));
  if (same.length) return same;
  const reworded = take(messages, ofRun, 1);
  if (reworded.length) return reworded;
  const latest = [...messages].findLast((m) => could(m) && m.text === entry.content);
  return take(messages, (m) => (latest ? m === latest : could(m) && quoted(m)));
}

/** The message that asked for an entry to be delivered. Both are stored in one commit. */
function deliveryOf(entry, messages) {
  const could = (m) => m.kind === "delivery" && m.received_at === entry.created_at;
  const [same] = take(messages, (m) => could(m) && m.text === entry.content, 1);
  return same ?? take(messages, could, 1)[0];
}
