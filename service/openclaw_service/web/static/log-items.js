// How each thing in a session's log is drawn.

import { post } from "./api.js";
import { outcome } from "./calls.js";
import { action, el, folded, labelled, meta, pill } from "./dom.js";
import { attached, files, wordsAndDocuments } from "./files.js";
import { compact, dollars, indented, isErased, senderOf, time, tokensIn } from "./format.js";
import { asWritten, prose } from "./markdown.js";
import { control } from "./roles.js";
import { messageActions, traceButton } from "./trace.js";

const WORST_FIRST = ["failed", "pending", "cancelled", "sent"];

/** `pressing(route, entryId)` gives what presses an entry's choices, if they can be pressed. */
export function drawItem(item, pressing) {
  if (item.note) return el("li.divider", item.note);
  const draw = { user, assistant, tool: loneResult, summary }[item.entry?.role];
  const node = (draw ?? (item.message ? untaken : aside))(item, pressing);
  const kind = ["entry", "message", "reply"].find((name) => item[name]);
  node.dataset.item = `${kind} ${item[kind].id}`;
  return node;
}

export function drawDraft(parts, reasoning) {
  const thinking = reasoning && !parts && el("p.thinking", reasoning.slice(-400));
  return el("div.turn.agent.draft", thinking, parts && prose(parts), el("span.cursor"));
}

const words = (text) => text && el("div.bubble", { dir: "auto" }, text);

function user({ entry, name, sources }) {
  const [written, documents] = wordsAndDocuments(entry);
  const about = (message) => [
    !["answered", "running"].includes(message.status) && pill(message.status),
    traceButton(message.id),
    messageActions(message),
  ];
  return el(
    "li.turn.person",
    words(written),
    files(entry.media) ?? sources.map(attached),
    documents && folded(`documents ${entry.id}`, "The text that was read", el("pre", documents)),
    meta(el("bdi", name), time(entry.created_at), sources.map(about)),
  );
}

/** A message that is not in the transcript: it waits, was a command, or got no turn. */
function untaken({ message }) {
  return el(
    "li.turn.person.untaken",
    words(message.text ?? (isErased(message) ? "(erased)" : "(its text is not kept)")),
    attached(message),
    meta(
      el("bdi", senderOf(message)),
      time(message.received_at),
      pill(message.status),
      traceButton(message.id),
      messageActions(message),
    ),
  );
}

function assistant({ entry, parts, calls, chunks, source }, pressing) {
  const press = source && pressing(source.route, entry.id);
  const tokens = tokensIn(entry);
  const facts = [
    entry.author ? `Written by ${entry.author}` : (entry.model ?? "Agent"),
    tokens && `${compact(tokens)} tokens`,
    entry.cost && dollars(entry.cost),
  ];
  const about = meta(
    facts.filter(Boolean).map((fact) => el("bdi", fact)),
    time(entry.created_at),
    source && traceButton(source.id, "Trace"),
    progress(chunks),
  );
  return el(
    entry.author && !entry.run_id ? "li.turn.agent.staff" : "li.turn.agent",
    entry.reasoning &&
      folded(`reasoning ${entry.id}`, "Reasoning", el("p.thinking", entry.reasoning)),
    entry.content && prose(parts),
    files(entry.media),
    calls.map((call) => [toolCall(call, entry), spoken(call, press)]),
    !entry.run_id && choices(choicesAfter(entry.content, chunks.at(-1)), press),
    (!calls.length || chunks.length > 0) && about,
  );
}

/** How far a reply's chunks have got. It is only `sent` when the platform has taken them all. */
function progress(chunks) {
  const status = WORST_FIRST.find((each) => chunks.some((chunk) => chunk.status === each));
  if (!status) return null;
  if (status === "sent") return el("span", "sent");
  const those = chunks.filter((chunk) => chunk.status === status);
  const [label, verb] = status === "pending" ? ["Cancel", "cancel"] : ["Retry", "retry"];
  async function change() {
    const inOrder = verb === "retry" ? those.slice(0, 1) : those.toReversed();
    for (const { id } of inOrder) await post(`outbox/${id}/${verb}`);
  }
  return [
    pill(status),
    those.length < chunks.length && el("span", `${those.length} of ${chunks.length} parts`),
    those[0].error && el("span.error", those[0].error),
    control(label, change, "button.link"),
  ];
}

function choices(labels, press) {
  const choice = (label, index) =>
    press ? action(label, () => press(label, index)) : el("span.chip", label);
  return labels.length > 0 && el("div.choices", labels.map(choice));
}

/** Where a chat has no buttons, they were sent as a numbered list after the text. */
function choicesAfter(text, reply) {
  const buttons = JSON.parse(reply?.choices ?? null);
  if (buttons?.length) return buttons.map(({ label }) => label);
  const list = reply?.text.split("\n\n").at(-1) ?? "";
  const isAdded = /^1\. /.test(list) && !text.trimEnd().endsWith(list);
  return isAdded ? list.split("\n").map((line) => line.replace(/^\d+\. /, "")) : [];
}

/** What the `message` tool has sent. */
function spoken({ name, arguments: given, result }, press) {
  if (name !== "message" || !result || result.is_error) return null;
  try {
    const { text, choices: labels } = JSON.parse(given);
    return [text && prose(asWritten(`${text}`)), choices(labels ?? [], press)];
  } catch {
    return null;
  }
}

function toolCall({ id, name, arguments: given = "", result }, entry) {
  const node = folded(
    `call ${entry.id} ${id}`,
    [
      el("code", name),
      el("span.arguments", given.slice(0, 200)),
      outcome(result?.content, result?.is_error),
    ],
    labelled("Arguments", indented(given)),
    labelled("Result", result?.content),
    labelled("Details, which the model never sees", result?.details && indented(result.details)),
    files(result?.media),
  );
  if (result) node.dataset.item = `entry ${result.id}`;
  return node;
}

/** Its call is on an earlier page. */
const loneResult = ({ entry }) =>
  el("li.turn.agent", toolCall({ name: entry.tool_name, result: entry }, entry));

const summary = ({ entry, parts }) =>
  el(
    "li.turn.agent",
    folded(`summary ${entry.id}`, "Summary of the conversation so far", prose(parts)),
  );

/** A reply that the transcript does not hold. */
const aside = ({ reply, parts }) =>
  el(
    "li.turn.agent.aside",
    prose(parts),
    files(reply.media),
    meta(
      el("span", reply.kind === "staff" ? "Gateway, to staff" : "Gateway"),
      time(reply.created_at),
      progress([reply]),
    ),
  );
