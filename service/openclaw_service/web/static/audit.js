// The Audit page: each change that staff have made.

import { el } from "./dom.js";
import { chatLink, time } from "./format.js";
import { pagedSection } from "./paging.js";

export function auditPage() {
  const changes = pagedSection("Changes by staff", "audit", change, "Nothing has been changed.");
  return { node: el("div.page", el("h1", "Audit"), changes.node), refresh: changes.refresh };
}

const change = ({ at, actor, action, target }) =>
  el(
    "li.change",
    time(at, { seconds: true }),
    el("strong", el("bdi", actor)),
    el("span", action.replaceAll("_", " ")),
    target.startsWith("agent:") ? chatLink(target) : el("bdi", target),
  );
