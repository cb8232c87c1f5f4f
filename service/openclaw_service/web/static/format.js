// Times, amounts and names, as a person reads them.

import { el } from "./dom.js";
import { me } from "./roles.js";

const CLOCK = { hour: "2-digit", minute: "2-digit" };
const DATE = { month: "short", day: "numeric" };

export function time(iso, { seconds = false } = {}) {
  const at = new Date(iso);
  const now = new Date();
  const parts = {
    ...(at.getFullYear() !== now.getFullYear() && { year: "numeric" }),
    ...(at.toDateString() !== now.toDateString() && DATE),
    ...CLOCK,
    ...(seconds && { second: "2-digit" }),
  };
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

export const exact = (count) => count.toLocaleString();

export const dollars = (cost) =>
  cost === null ? "–" : `$${cost.toFixed(cost && cost < 0.1 ? 4 : 2)}`;

export const tokensIn = (row) =>
  row.input_tokens + row.output_tokens + row.cache_read_tokens + row.cache_write_tokens;

export const isErased = (message) => message.reason === "erased" && message.text === null;

export function senderOf(message) {
  if (isErased(message)) return "Erased";
  if (message.schedule_id) return `Schedule ${message.schedule_id}`;
  if (message.kind === "internal") return "Internal turn";
  const nameless = message.author ?? (me.role === "owner" ? "You" : "The owner");
  return message.sender_name ?? message.sender_id ?? nameless;
}

/** The person or group in a chat. */
export function nameOf(chat) {
  if (chat.chat_type !== "direct") return chat.subject ?? chat.conversation;
  return chat.sender_name ?? chat.sender_id ?? chat.conversation;
}

const isMain = (key) => /^agent:[^:]+:main$/.test(key);

export function titleOf(key, chat) {
  const [, agent, ...place] = key.split(":");
  if (isMain(key)) return agent === "main" ? "Main" : `Main (${agent})`;
  return chat ? nameOf(chat) : place.join(":") || key;
}

export const chatAddress = (key, entry) =>
  `#/chats?${new URLSearchParams({ session: key, ...(entry && { entry }) })}`;

export const chatLink = (key, words = key) => el("a", { href: chatAddress(key) }, el("bdi", words));

/** `JSON.parse`, but each number is `keep(its text)`, since a double would round it. */
export const parseExactly = (json, keep) =>
  JSON.parse(json, (_, value, { source }) => (typeof value === "number" ? keep(source) : value));

/** JSON text, indented. A model's arguments may be malformed, and are then shown as they are. */
export function indented(json) {
  try {
    return JSON.stringify(parseExactly(json, JSON.rawJSON), null, 2);
  } catch {
    return json;
  }
}
