// A tool call that waits for a yes or a no.

import { post } from "./api.js";
import { el, meta } from "./dom.js";
import { chatLink, senderOf, time } from "./format.js";
import { control, may } from "./roles.js";

/** The arguments are shown as they are stored, since that is exactly what will run. */
export function approvalRow(approval) {
  const { id, tool, arguments: given } = approval;
  const reason = el("input", { "aria-label": "Reason", placeholder: "Reason to deny" });
  const deny = () => post(`approvals/${id}/deny`, { reason: reason.value.trim() || undefined });
  return el(
    "li.approval",
    el("p", el("code", tool), " for ", chatLink(approval.session_key, senderOf(approval))),
    el("pre", { tabindex: 0 }, given),
    meta(
      el("span", `Approval ${id}`),
      el("bdi", [approval.channel, approval.sender_id].join(" ")),
      time(approval.requested_at),
      el("span", "expires ", time(approval.expires_at)),
    ),
    may("operator") &&
      el(
        "div.bar",
        control("Approve", () => post(`approvals/${id}/approve`), "button.primary"),
        control("Deny", deny),
        reason,
      ),
  );
}
