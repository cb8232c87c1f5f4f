// The Attention page: what is broken, what is stuck, and who asks to be let in.

import { get, post } from "./api.js";
import { action, el, pill, section } from "./dom.js";
import { chatAddress, senderOf, time } from "./format.js";
import { messageRow } from "./trace.js";

const UNANSWERED = ["failed", "dropped", "rejected"];

export function attentionPage() {
  const problems = section("Health", "The gateway reports no problem.", (text) =>
    el("li", el("p.error", text)),
  );
  const replies = section("Undelivered replies", "Every reply has been sent.", replyRow);
  const pairings = section("Pairing", "Nobody has asked to be paired.", pairingRow);
  const messages = section(
    "Unanswered messages",
    "None failed, or was dropped or rejected.",
    messageRow,
  );
  const lines = section("Channels and tool servers", "None is configured.", lineRow);
  const sections = [problems, replies, pairings, messages, lines].map(({ node }) => node);

  async function refresh() {
    const having = async (path, statuses) =>
      (await Promise.all(statuses.map((status) => get(path, { status })))).flatMap(
        (page) => page.items,
      );
    const [status, unsent, senders, unanswered] = await Promise.all([
      get("status"),
      having("outbox", ["failed", "pending"]),
      get("pairings"),
      having("messages", UNANSWERED),
    ]);
    problems.show(status.problems);
    replies.show(unsent);
    pairings.show(senders);
    messages.show(unanswered.sort((a, b) => b.id - a.id));
    lines.show([
      ...status.channels.map((line) => ({ ...line, name: `${line.channel} (${line.account})` })),
      ...Object.entries(status.toolServers).map(([name, server]) => ({ ...server, name })),
    ]);
  }

  return { node: el("div.page", el("h1", "Attention"), sections), refresh };
}

const row = (about, ...buttons) =>
  el("li.with-buttons", el("div", about), el("div.buttons", buttons));

function replyRow(reply) {
  const [label, verb] = reply.status === "failed" ? ["Retry", "retry"] : ["Cancel", "cancel"];
  const chat = el(
    "a",
    { href: chatAddress(reply.session_key) },
    `${reply.channel} ${reply.conversation}`,
  );
  return row(
    [
      el("p.excerpt", { dir: "auto" }, reply.text || "(a file)"),
      reply.error && el("p.error", reply.error),
      el(
        "div.meta",
        pill(reply.status),
        chat,
        time(reply.created_at),
        el("span", `attempts: ${reply.attempts}`),
      ),
    ],
    action(label, () => post(`outbox/${reply.id}/${verb}`)),
  );
}

function pairingRow(pairing) {
  const { channel, code, sender_id: senderId } = pairing;
  return row(
    [
      el(
        "p",
        el("strong", el("bdi", senderOf(pairing))),
        code && [" was given the code ", el("code", code)],
      ),
      el(
        "div.meta",
        pill(pairing.owner ? "owner" : pairing.status),
        el("span", `${channel} ${senderId}`),
        time(pairing.requested_at),
      ),
    ],
    code && action("Approve", () => post("pairings/approve", { channel, code }), "button.primary"),
    action(code ? "Decline" : "Revoke", () => post("pairings/revoke", { channel, senderId })),
  );
}

const lineRow = ({ name, state, cause }) =>
  row([el("p", name), cause && el("p.error", cause)], pill(state));
