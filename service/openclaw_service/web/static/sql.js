// The SQL page: a read-only console over the views.

import { post } from "./api.js";
import { action, el, fill, table } from "./dom.js";

const EXAMPLES = {
  Exchanges:
    "SELECT sender_name, text, reply, outcome, latency_ms\nFROM v_exchanges ORDER BY id DESC LIMIT 50",
  Outcomes:
    "SELECT status, reason, count(*) AS messages\nFROM v_messages GROUP BY 1, 2 ORDER BY 3 DESC",
  Tools:
    "SELECT tool_name, count(*) AS calls, sum(is_error) AS errors\nFROM v_transcript WHERE role = 'tool' GROUP BY 1 ORDER BY 2 DESC",
  Views:
    "SELECT v.name, group_concat(c.name, ', ') AS columns\n" +
    "FROM sqlite_master v, pragma_table_info(v.name) c WHERE v.type = 'view' GROUP BY 1",
};

export function sqlPage() {
  const input = el(
    "textarea.query",
    { rows: 5, spellcheck: "false", autocapitalize: "off", "aria-label": "Query", onkeydown },
    EXAMPLES.Exchanges,
  );
  const outcome = el(
    "p.muted",
    { role: "status" },
    "Read-only, for up to 5 seconds. Ctrl+Enter runs it.",
  );
  const result = el("div");
  const runButton = action("Run", run, "button.primary");
  const examples = Object.entries(EXAMPLES).map(([name, query]) =>
    action(name, () => run((input.value = query)), "button.quiet"),
  );

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runButton.click();
  }

  async function run() {
    fill(outcome, "Running…");
    fill(result);
    try {
      const { columns, rows, truncated } = await post("sql", { query: input.value });
      fill(
        outcome,
        `${truncated ? "The first " : ""}${rows.length} ${rows.length === 1 ? "row" : "rows"}`,
      );
      fill(result, table(columns, rows));
    } catch (error) {
      fill(outcome, el("span.error", error.message));
    }
  }

  return {
    node: el(
      "div.page.wide",
      el("h1", "SQL"),
      input,
      el("div.bar", runButton, examples),
      outcome,
      result,
    ),
  };
}
