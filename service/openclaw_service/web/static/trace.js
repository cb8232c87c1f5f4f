// One message: its row in a list, what can be done with it, and its story in a dialog.

import { get, post } from "./api.js";
import { action, el, fill, pill, sync } from "./dom.js";
import { duration, senderOf, time } from "./format.js";

const CANCELLABLE = ["debouncing", "queued", "history"];
const UNANSWERED = ["failed", "dropped", "summarized", "superseded", "cancelled"];

const dialog = document.getElementById("trace");
let shownId;

export function messageRow(message) {
  const { id, text, status, reason, mode } = message;
  return el(
    "li",
    text && el("p.excerpt", { dir: "auto" }, text),
    reason && el("p.error", reason),
    el(
      "div.meta",
      el("bdi", senderOf(message)),
      pill(status),
      mode && el("span", mode),
      traceButton(id),
      messageActions(message),
    ),
  );
}

export function messageActions({ id, status, text }) {
  if (CANCELLABLE.includes(status))
    return action("Cancel", () => post(`messages/${id}/cancel`), "button.link");
  return (
    UNANSWERED.includes(status) &&
    text !== null &&
    action("Retry", () => post(`messages/${id}/retry`), "button.link")
  );
}

export const traceButton = (id) => action(`Trace #${id}`, () => showTrace(id), "button.link");

export async function showTrace(id) {
  const trace = await get(`messages/${id}`);
  shownId = id;
  sync(fill(dialog), [trace], story);
  dialog.showModal();
}

export async function refreshTrace() {
  if (dialog.open) sync(dialog, [await get(`messages/${shownId}`)], story);
}

function story({ message, steps, verdict }) {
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
      pill(message.status),
      action("Close", () => dialog.close()),
    ),
    message.text && el("p.bubble", { dir: "auto" }, message.text),
    el(
      "div.meta",
      el("bdi", senderOf(message)),
      el("span", message.channel),
      time(message.received_at, { seconds: true }),
      messageActions(message),
    ),
    el("ol.steps", steps.map(step)),
    el("p.verdict", verdict),
  );
}
