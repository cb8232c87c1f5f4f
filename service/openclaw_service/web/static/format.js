// Times, amounts and names, as a person reads them.

import { el } from "./dom.js";

const CLOCK = { hour: "2-digit", minute: "2-digit" };
const DATE = { month: "short", day: "numeric" };

export function time(iso, { seconds = false } = {}) {
  const at = new Date(iso);
  const today = at.toDateString() === new Date().toDateString();
  const parts = { ...(today ? {} : DATE), ...CLOCK, second: seconds ? "2-digit" : undefined };
  return el("time", { datetime: iso, title: iso }, at.toLocaleString([], parts));
}

export const day = (iso) => new Date(iso).toLocaleDateString([], { ...DATE, timeZone: "UTC" });

export function duration(ms) {
  const units = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
    ["s", 1000],
  ];
  const [unit, size] = units.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${(ms / size).toLocaleString([], { maximumFractionDigits: 1 })} ${unit}`;
}

export const compact = (count) =>
  count.toLocaleString([], { notation: "compact", maximumSignificantDigits: 3 });

export const dollars = (cost) =>
  cost === null ? "–" : `$${cost.toFixed(cost && cost < 0.1 ? 4 : 2)}`;

export const tokensIn = (row) =>
  row.input_tokens + row.output_tokens + row.cache_read_tokens + row.cache_write_tokens;

export const senderOf = (message) => message.sender_name ?? message.sender_id ?? "You";

export function titleOf({ session_key: key, agent_id: agent, latest }) {
  const place = key.slice(`agent:${agent}:`.length);
  if (place === "main") return agent === "main" ? "Main" : `Main (${agent})`;
  if (!latest) return place;
  return latest.chat_type === "direct" ? senderOf(latest) : (latest.subject ?? latest.conversation);
}

export const chatAddress = (key, entry) =>
  `#/chats?${new URLSearchParams({ session: key, ...(entry && { entry }) })}`;

/** JSON text, indented. A model's arguments may be malformed, and are then shown as they are. */
export function indented(json) {
  try {
    return JSON.stringify(JSON.parse(json), null, 2);
  } catch {
    return json;
  }
}
