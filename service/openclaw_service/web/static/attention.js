// The Attention page, most urgent first: who waits for staff, what is broken, and what is stuck.

import { get, post } from "./api.js";
import { approvalRow } from "./approvals.js";
import { el, excerpt, fill, meta, pill, problem, row, section } from "./dom.js";
import { chatAddress, chatLink, exact, time, titleOf } from "./format.js";
import { pagedSection } from "./paging.js";
import { pairingRow } from "./people.js";
import { control } from "./roles.js";
import { aboutMessage, messageActions } from "./trace.js";

/** For the count beside the page's name. */
export async function countUrgent() {
  const [status, troubles, pairings] = await Promise.all(
    ["status", "attention", "pairings"].map((path) => get(path)),
  );
  const waiting = status.pendingApprovals + status.waitingForStaff;
  const asking = pairings.filter(isRequest).length;
  return waiting + troubles.undelivered + troubles.failed + troubles.dropped + asking;
}

const isRequest = (pairing) => pairing.status === "pending";

export function attentionPage() {
  const approvals = pagedSection("Approvals", "approvals", approvalRow);
  const staffed = section("Chats with staff", staffedRow);
  const problems = section("Health", (text) => el("li", problem(text)));
  const pairings = section("Pairing requests", pairingRow);
  const troubles = [
    troubleSection("undelivered", "Undelivered replies", replyRow),
    troubleSection("failed", "Failed messages", unansweredRow),
    troubleSection("dropped", "Dropped messages", unansweredRow),
    troubleSection("delayed", "Replies not sent yet", replyRow),
    troubleSection("rejected", "Rejected messages", unansweredRow),
  ];
  const lines = section("Channels and tool servers", lineRow, "None is configured.");
  const sections = [approvals, staffed, problems, ...troubles.toSpliced(-1, 0, pairings)];
  const calm = el("p.muted", { hidden: true }, "Nothing needs attention.");

  async function refresh() {
    const [status, sessions, senders, counts] = await Promise.all(
      ["status", "sessions/staffed", "pairings", "attention"].map((path) => get(path)),
    );
    await Promise.all([approvals.refresh(), ...troubles.map((each) => each.refresh(counts))]);
    staffed.show(sessions);
    problems.show(status.problems);
    pairings.show(senders.filter(isRequest));
    lines.show([
      ...status.channels.map((line) => ({ ...line, name: `${line.channel} (${line.account})` })),
      ...Object.entries(status.toolServers).map(([name, server]) => ({ ...server, name })),
    ]);
    calm.hidden = sections.some(({ node }) => !node.hidden);
  }

  const nodes = [...sections, lines].map(({ node }) => node);
  return { node: el("div.page", el("h1", "Attention"), calm, nodes), refresh };
}

function troubleSection(trouble, title, draw) {
  const canDismiss = trouble !== "delayed";
  const dismiss = (ids) => post("attention/dismiss", { trouble, ...ids });
  const one = ({ id }) => canDismiss && control("Dismiss", () => dismiss({ first: id, last: id }));
  const list = pagedSection(title, `attention/${trouble}`, (item) => draw(item, one(item)));
  const count = el("small");
  let newest;
  const all =
    canDismiss && control("Dismiss all", () => dismiss({ last: newest.id }), "button.link");
  fill(list.header, list.header.firstChild, count, all);

  async function refresh(counts) {
    if (counts[trouble]) [newest] = await list.refresh();
    else list.show([]);
    fill(count, exact(counts[trouble]));
  }

  return { node: list.node, refresh };
}

export function staffPill({ taken_over_by: by, staff_wanted_since: since }) {
  return (since || by) && pill(since ? "pending" : "staffed", since ? "wants staff" : "taken over");
}

function staffedRow(session) {
  const { session_key: key, latest, taken_over_by: by, staff_wanted_since: since } = session;
  return row(
    [
      el("p", el("strong", el("bdi", titleOf(key, latest)))),
      excerpt(session.handoff_reason ?? latest?.text),
      meta(
        staffPill(session),
        since && el("span", "since ", time(since)),
        by && el("span", "taken over by ", el("bdi", by)),
      ),
    ],
    el("a.button", { href: chatAddress(key) }, "Open"),
  );
}

function replyRow(reply, dismiss) {
  const [label, verb] = reply.status === "failed" ? ["Retry", "retry"] : ["Cancel", "cancel"];
  return row(
    [
      excerpt(reply.text || "(a file)"),
      problem(reply.error),
      meta(
        chatLink(reply.session_key, `${reply.channel} ${reply.conversation}`),
        time(reply.created_at),
        el("span", `attempts: ${reply.attempts}`),
      ),
    ],
    control(label, () => post(`outbox/${reply.id}/${verb}`)),
    dismiss,
  );
}

const unansweredRow = (message, dismiss) =>
  row(aboutMessage(message), messageActions(message, "button"), dismiss);

const lineRow = ({ name, state, cause, warnings = [] }) =>
  row([el("p", name), [cause, ...warnings].map(problem)], pill(state));
