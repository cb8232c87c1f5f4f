// How each thing in a session's log is drawn.

import { post } from "./api.js";
import { action, el, pill } from "./dom.js";
import { files } from "./files.js";
import { compact, dollars, indented, senderOf, time, tokensIn } from "./format.js";
import { markdown } from "./markdown.js";
import { messageActions, traceButton } from "./trace.js";

export function drawItem(item) {
  if (item.reset) return el("li.divider", "New session");
  if (item.message) return untaken(item.message);
  if (item.reply) return aside(item.reply);
  const node = { user, assistant, tool: loneResult, summary }[item.entry.role](item);
  node.dataset.entry = item.entry.id;
  return node;
}

export function drawDraft({ text, reasoning } = {}) {
  const thinking = reasoning && !text && el("p.thinking", reasoning.slice(-400));
  return el("div.turn.agent.draft", thinking, text && markdown(text), el("span.cursor"));
}

const meta = (...parts) => el("div.meta", parts);
const words = (text) => text && el("div.bubble", { dir: "auto" }, text);
const folded = (title, ...body) => el("details.fold", el("summary", title), body);
const labelled = (label, text) => text && [el("h4", label), el("pre", { tabindex: 0 }, text)];

function user({ entry, name, sources }) {
  const traces = sources.map(({ id, status }) => [
    !["answered", "running"].includes(status) && pill(status),
    traceButton(id),
  ]);
  return el(
    "li.turn.person",
    words(entry.content),
    files(entry.media),
    meta(el("bdi", name), time(entry.created_at), traces),
  );
}

/** A message that is not in the transcript: it waits, was a command, or got no turn. */
function untaken(message) {
  return el(
    "li.turn.person.untaken",
    words(message.text ?? "(its text is not kept)"),
    meta(
      el("bdi", senderOf(message)),
      time(message.received_at),
      pill(message.status),
      traceButton(message.id),
      messageActions(message),
    ),
  );
}

function assistant({ entry, calls }) {
  const tokens = tokensIn(entry);
  const facts = [
    entry.model ?? (entry.run_id ? "Agent" : "Delivered"),
    tokens && `${compact(tokens)} tokens`,
    entry.cost && dollars(entry.cost),
  ];
  return el(
    "li.turn.agent",
    entry.reasoning && folded("Reasoning", el("p.thinking", entry.reasoning)),
    entry.content && markdown(entry.content),
    files(entry.media),
    calls.map(toolCall),
    !calls.length &&
      meta(
        facts.filter(Boolean).map((fact) => el("span", fact)),
        time(entry.created_at),
      ),
  );
}

function toolCall({ name, arguments: given = "", result }) {
  const status = result ? (result.is_error ? "failed" : "done") : "running";
  const node = folded(
    [el("code", name), el("span.arguments", given.slice(0, 200)), pill(status)],
    labelled("Arguments", indented(given)),
    labelled("Result", result?.content),
    labelled("Details, which the model never sees", result?.details && indented(result.details)),
    files(result?.media),
  );
  if (result) node.dataset.entry = result.id;
  return node;
}

/** Its call is on an earlier page. */
const loneResult = ({ entry }) =>
  el("li.turn.agent", toolCall({ name: entry.tool_name, result: entry }));

const summary = ({ entry }) =>
  el("li.turn.agent", folded("Summary of the conversation so far", markdown(entry.content)));

/** A reply that the transcript does not hold, or one that did not arrive. */
function aside(reply) {
  if (reply.status !== "failed") {
    return el(
      "li.turn.agent.aside",
      markdown(reply.text),
      meta(el("span", "Gateway"), time(reply.created_at)),
    );
  }
  const retry = action("Retry", () => post(`outbox/${reply.id}/retry`), "button.link");
  return el(
    "li.turn.agent",
    meta(pill("failed"), el("span", `Reply ${reply.id} was not delivered: ${reply.error}`), retry),
  );
}
