// The box under the log. It writes to the agent, or, in another platform's chat, as the bot.

import { post, upload } from "./api.js";
import { action, el, fill, toast } from "./dom.js";
import { senderOf } from "./format.js";

const TO_THE_AGENT = { path: "messages", fields: {}, hint: "Message the agent" };

/** Unsent text, by session. */
const unsent = new Map();

export function composer(onSent) {
  const input = el("textarea", {
    rows: 1,
    dir: "auto",
    "aria-label": "Message",
    onkeydown,
    oninput,
  });
  const picker = el("input", { type: "file", multiple: true, hidden: true, onchange: oninput });
  const attach = action("Attach", () => picker.click(), "button.quiet");
  const send = el("button.primary", "Send");
  const node = el("form.composer", { onsubmit }, input, picker, attach, send);
  let target = TO_THE_AGENT;
  let key, id;
  input.placeholder = target.hint;

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    node.requestSubmit();
  }

  function oninput() {
    id = null;
    unsent.set(key, input.value);
    fill(attach, picker.files.length ? `${picker.files.length} attached` : "Attach");
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (input.readOnly || !(input.value.trim() || picker.files.length)) return;
    id ??= crypto.getRandomValues(new Uint32Array(4)).join("-"); // A second try is a duplicate.
    input.readOnly = true;
    await submit().catch(toast);
    input.readOnly = false;
  }

  async function submit() {
    const attachments = picker.files.length
      ? await Promise.all([...picker.files].map(upload))
      : undefined;
    const receipt = await post(target.path, {
      text: input.value,
      id,
      attachments,
      ...target.fields,
    });
    node.reset();
    oninput();
    onSent(receipt);
  }

  /** Until a session is known, the box writes to the owner's own chat. */
  function address(session) {
    if (!key) input.value ||= unsent.get(session.session_key) ?? "";
    key = session.session_key;
    target = targetOf(session);
    input.placeholder = target.hint;
    attach.hidden = target.path !== "messages";
  }

  return { node, address };
}

function targetOf({ session_key: sessionKey, agent_id: agent, latest }) {
  const internal = {
    path: "prompts",
    fields: { sessionKey },
    hint: "Give the agent an internal turn",
  };
  if (
    sessionKey === "agent:main:main" ||
    (sessionKey === `agent:${agent}:main` && latest?.channel === "local")
  )
    return TO_THE_AGENT;
  if (!latest) return internal;
  const { channel, account, conversation, thread, chat_type: chatType, subject } = latest;
  if (channel !== "local") {
    const fields = { to: { channel, account, conversation, thread } };
    return { path: "deliveries", fields, hint: `Send to this ${channel} chat as the bot` };
  }
  const fields = { conversation, thread, chatType, subject, mentioned: true };
  if (chatType !== "direct" || !latest.sender_id) return { ...TO_THE_AGENT, fields };
  const sender = { id: latest.sender_id, name: latest.sender_name };
  return { path: "messages", fields: { ...fields, sender }, hint: `Write as ${senderOf(latest)}` };
}
