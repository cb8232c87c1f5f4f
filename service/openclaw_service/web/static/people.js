// The People page: who asks to be let in, who has been, and who is kept out.

import { get, post } from "./api.js";
import { el, field, meta, pill, row, section, sync, toast } from "./dom.js";
import { senderOf, time } from "./format.js";
import { control, may } from "./roles.js";

export function peoplePage() {
  const pairings = section("Pairing", pairingRow, "Nobody has asked to be paired.");
  const blocks = section("Blocked", blockRow, "Nobody is blocked.");
  const channel = el("select", { required: true });
  const sender = el("input", { required: true, autocapitalize: "off" });
  const form = el(
    "form.card.fields",
    { "aria-label": "Block someone", onsubmit },
    field("Channel", channel),
    field("Sender's id", sender),
    el("button", "Block"),
  );

  function onsubmit(event) {
    event.preventDefault();
    const body = { channel: channel.value, senderId: sender.value.trim() };
    post("senders/block", body).then(() => (sender.value = ""), toast);
  }

  async function refresh() {
    const [paired, blocked, status] = await Promise.all(
      ["pairings", "senders/blocked", "status"].map((path) => get(path)),
    );
    pairings.show(paired);
    blocks.show(blocked);
    const names = new Set([...status.channels.map((each) => each.channel), "local"]);
    sync(channel, [...names], (name) => el("option", name));
  }

  const node = el(
    "div.page",
    el("h1", "People"),
    pairings.node,
    blocks.node,
    may("operator") && form,
  );
  return { node, refresh };
}

const idsOf = ({ channel, sender_id: senderId }) => ({ channel, senderId });

export function blockButton(person) {
  const question = `Block ${senderOf(person)}? Their waiting messages and reminders are cancelled.`;
  return control("Block", () => confirm(question) && post("senders/block", idsOf(person)));
}

export const unblockButton = (person) =>
  control("Unblock", () => post("senders/unblock", idsOf(person)));

export function pairingRow(pairing) {
  const { channel, code } = pairing;
  const mayRevoke = !pairing.owner || may("owner");
  return row(
    [
      el(
        "p",
        el("strong", el("bdi", senderOf(pairing))),
        code && [" was given the code ", el("code", code)],
      ),
      meta(
        pill(pairing.owner ? "owner" : pairing.status),
        el("bdi", `${channel} ${pairing.sender_id}`),
        time(pairing.requested_at),
      ),
    ],
    code && control("Approve", () => post("pairings/approve", { channel, code }), "button.primary"),
    mayRevoke &&
      control(code ? "Decline" : "Revoke", () => post("pairings/revoke", idsOf(pairing))),
  );
}

const blockRow = (block) =>
  row(
    [
      el("p", el("bdi", `${block.channel} ${block.sender_id}`)),
      meta(el("span", "by ", el("bdi", block.blocked_by)), time(block.blocked_at)),
    ],
    unblockButton(block),
  );
