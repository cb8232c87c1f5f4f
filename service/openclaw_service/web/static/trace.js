// One message: its row in a list, what can be done with it, and its story in a dialog.

import { get, post } from "./api.js";
import { modelCall, toolCall } from "./calls.js";
import { action, el, excerpt, fill, meta, pill, problem, sync } from "./dom.js";
import { fileNames } from "./files.js";
import { chatLink, duration, isErased, senderOf, time } from "./format.js";
import { control } from "./roles.js";

const CANCELLABLE = ["debouncing", "queued", "history"];
const UNANSWERED = ["failed", "dropped", "summarized", "superseded", "cancelled"];

const dialog = document.getElementById("trace");
let shownId;

const textOf = (message) => message.text || fileNames(message).join(", ");

export const aboutMessage = (message) => [
  excerpt(textOf(message)),
  problem(message.reason),
  meta(
    chatLink(message.session_key, senderOf(message)),
    time(message.received_at),
    traceButton(message.id),
  ),
];

export function messageRow(message) {
  return el(
    "li",
    excerpt(textOf(message)),
    meta(
      el("bdi", senderOf(message)),
      pill(message.status),
      message.mode && el("span", message.mode),
      traceButton(message.id),
      messageActions(message),
    ),
  );
}

export function messageActions({ id, status, text }, selector = "button.link") {
  if (CANCELLABLE.includes(status))
    return control("Cancel", () => post(`messages/${id}/cancel`), selector);
  const canRetry = UNANSWERED.includes(status) && text !== null;
  return canRetry && control("Retry", () => post(`messages/${id}/retry`), selector);
}

export const traceButton = (id, label = `Trace #${id}`) =>
  action(label, () => showTrace(id), "button.link.trace");

export async function showTrace(id) {
  const trace = await get(`messages/${id}`);
  shownId = trace.message.id;
  sync(fill(dialog), [trace], story);
  dialog.showModal();
}

export async function refreshTrace() {
  const trace = dialog.open && (await get(`messages/${shownId}`));
  if (trace && trace.message.id === shownId) sync(dialog, [trace], story);
}

function story({ message, steps, verdict, model_calls: asked, tool_calls: used }) {
  const since = (at) =>
    at ? `+${duration(Date.parse(at) - Date.parse(message.received_at))}` : "";
  const step = ({ at, step, detail }) =>
    el(
      "li",
      el("time", { datetime: at }, since(at)),
      el("div", el("strong", step), el("p", detail)),
    );
  return el(
    "div",
    el(
      "header",
      el("h1", { id: "trace-title" }, `Message ${message.id}`),
      pill(isErased(message) ? "erased" : message.status),
      action("Close", () => dialog.close()),
    ),
    textOf(message) && el("p.bubble", { dir: "auto" }, textOf(message)),
    meta(
      el("bdi", senderOf(message)),
      el("span", message.channel),
      time(message.received_at, { seconds: true }),
      messageActions(message),
    ),
    el("p.verdict", verdict),
    el("ol.steps", steps.map(step)),
    asked.length > 0 && el("section.calls", el("h2", "Model calls"), asked.map(modelCall)),
    used.length > 0 && el("section.calls", el("h2", "Tool calls"), used.map(toolCall)),
  );
}
