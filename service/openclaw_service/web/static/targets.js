// Where text that is typed in a session can go. The first target is the usual one.

import { nameOf } from "./format.js";
import { may } from "./roles.js";

export const TO_THE_AGENT = { path: "messages", fields: {}, hint: "Message the agent" };

/** Whether the owner writes in it, from a local client. */
export const isOwn = (chat) => chat.channel === "local" && !chat.sender_id && chat.kind === "chat";

export const canWriteIn = ({ channel, account, kind }) =>
  may("owner") && channel === "local" && account === "default" && kind === "chat";

export const routeOf = ({ channel, account, conversation, thread }) => ({
  channel,
  account,
  conversation,
  thread,
});

/** `session` is null for a stranger who was refused, and so has none. */
export function targetsOf(key, session, chats, isYours) {
  const replies = may("operator") ? chats.filter((chat) => !isOwn(chat)).map(asTheBot) : [];
  if (!may("owner")) return replies;
  const messages = chats.filter(canWriteIn).map(asTheWriter);
  const own = isYours ? [TO_THE_AGENT] : [];
  const fields = { sessionKey: key };
  const internal = session
    ? [{ path: "prompts", fields, hint: "Give the agent an internal turn" }]
    : [];
  const withStaff = session?.taken_over_by || session?.staff_wanted_since;
  const targets = withStaff ? [replies, own, messages] : [own, replies, messages];
  const distinct = new Map(targets.flat().map((target) => [idOf(target), target]));
  return distinct.size ? [...distinct.values()] : internal;
}

export const idOf = ({ path, fields }) => JSON.stringify([path, fields]);

function asTheBot(chat) {
  const thread = chat.thread ? `, thread ${chat.thread}` : "";
  const hint = `Reply to ${nameOf(chat)} on ${chat.channel}${thread}, as the bot`;
  return { path: "deliveries", fields: { to: routeOf(chat), chatType: chat.chat_type }, hint };
}

/** A message in a local chat: from its person, or in a group from the owner. */
export function asTheWriter(chat) {
  const { conversation, thread, chat_type: chatType, subject, sender_id: id } = chat;
  const isDirect = chatType === "direct";
  if (isDirect && !id && !thread && conversation === "main") return TO_THE_AGENT;
  const sender = isDirect && id ? { id, name: chat.sender_name } : undefined;
  const fields = { conversation, thread, chatType, subject, sender, mentioned: true };
  const hint = sender ? `Write as ${nameOf(chat)}` : `Message the agent in ${nameOf(chat)}`;
  return { path: "messages", fields, hint };
}
