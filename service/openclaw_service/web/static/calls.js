// A run's calls in a trace. A model call unfolds to what the model was sent.

import { get } from "./api.js";
import { el, fill, folded, labelled, pill, problem } from "./dom.js";
import { dollars, duration, exact, indented, tokensIn } from "./format.js";

export function modelCall(call) {
  const { id, first_token_ms: first } = call;
  const tokens = tokensIn(call);
  const facts = [
    call.purpose !== "answer" && call.purpose,
    duration(call.duration_ms),
    first !== null && `first output in ${duration(first)}`,
    tokens && `${exact(tokens)} tokens`,
    call.cost !== null && dollars(call.cost),
  ];
  const sent = el("div.prompt");
  const node = folded(
    `model call ${id}`,
    [el("code", call.model), el("span.facts", facts.filter(Boolean).join(", ")), pill(call.status)],
    problem(call.error),
    sent,
  );
  node.ontoggle = async () => {
    if (!node.open) return;
    fill(sent, await get(`calls/${id}/prompt`).then(prompt, ({ message }) => problem(message)));
  };
  return node;
}

function prompt({ system, tools, messages, complete }) {
  const offered = tools.map(({ name }) => name).join(", ");
  return [
    problem(!complete && "Part of what was sent has since been pruned or erased."),
    labelled("System", system),
    offered && folded("tools", `Tools: ${offered}`, el("pre", JSON.stringify(tools, null, 2))),
    messages.map((message) => labelled(message.role, linesOf(message).join("\n") || " ")),
  ];
}

const linesOf = ({ text, tool_calls: calls, images }) =>
  [
    text,
    ...images.map(() => "(a picture)"),
    ...calls.map((call) => `→ ${call.name} ${call.arguments}`),
  ].filter(Boolean);

/** How a tool call ended. One that needs approval gets a result without having run. */
export function outcome(result, failed) {
  if (failed) return pill("failed");
  if (result?.startsWith("The call has not run")) return pill("pending", "needed approval");
  return pill(result == null ? "running" : "done");
}

export function toolCall({ call_id: id, tool, arguments: given, result, error, duration_ms: ms }) {
  return folded(
    `tool call ${id}`,
    [
      el("code", tool),
      el("span.facts", ms !== null && duration(ms)),
      outcome(result, error !== null),
    ],
    labelled("Arguments", given && indented(given)),
    labelled("Result", result),
    labelled("Error", error),
  );
}
