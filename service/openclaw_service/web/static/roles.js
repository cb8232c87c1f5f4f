// Who has signed in, and the buttons that their role allows.

import { action } from "./dom.js";

const RANKS = ["read", "operator", "owner"];
const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PX = 10;

/** The token's `name` and `role`. */
export const me = {};

export const may = (role) => RANKS.indexOf(me.role) >= RANKS.indexOf(role);

/** A button that changes something, or false for someone who may only read. */
export function control(label, run, selector) {
  return may("operator") && action(label, (click) => isSecond(click) || run(), selector);
}

let previous;

/** By the second click of two, another button may have moved under the pointer. */
function isSecond(click) {
  if (!click.detail) return false; // It was a key.
  const first = previous;
  previous = click;
  // A phone counts no clicks, so it takes the time and the place to tell.
  const soon = click.timeStamp - first?.timeStamp < DOUBLE_CLICK_MS;
  const near = soon && Math.hypot(click.x - first.x, click.y - first.y) < DOUBLE_CLICK_PX;
  return click.detail > 1 || near;
}
