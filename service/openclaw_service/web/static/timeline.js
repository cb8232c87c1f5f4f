// A session's latest changes of state: one lane per state, then the events that caused them.

import { el } from "./dom.js";
import { duration, time } from "./format.js";

export const STEPS = 16;
const LISTED = 5;
const LANES = ["running", "draining", "debouncing", "idle"];

/** `transitions` come newest first. */
export function timeline(transitions) {
  const stays = transitions.map((step, index) => ({
    ...step,
    lasted: index ? duration(Date.parse(transitions[index - 1].at) - Date.parse(step.at)) : "now",
  }));
  const names = LANES.map((state, lane) =>
    el("span", { style: { gridArea: `${lane + 1} / 1` } }, state),
  );
  return el(
    "div",
    el("div.lanes", { "aria-hidden": "true" }, names, stays.toReversed().map(bar)),
    el("ol.moves", stays.slice(0, LISTED).map(move)),
  );
}

function bar({ to_state: state, event, lasted }, index) {
  const style = { gridArea: `${LANES.indexOf(state) + 1} / ${index + 2}` };
  return el("i", { style, "data-status": state, title: `${event} → ${state}, ${lasted}` });
}

function move({ to_state: state, event, at, lasted }) {
  return el(
    "li",
    { title: lasted },
    el("b", { "data-status": state }, state),
    el("span", event.replaceAll("_", " ")),
    time(at, { seconds: true }),
  );
}
