// The SQL page: a read-only console over the views.

import { ask } from "./api.js";
import { action, el, fill, problem, table } from "./dom.js";
import { parseExactly } from "./format.js";

const EXAMPLES = {
  Exchanges:
    "SELECT sender_name, text, reply, outcome, latency_ms\nFROM v_exchanges WHERE kind = 'chat' ORDER BY id DESC LIMIT 50",
  Outcomes:
    "SELECT status, reason, count(*) AS messages\nFROM v_messages WHERE kind = 'chat' GROUP BY 1, 2 ORDER BY 3 DESC",
  Tools:
    "SELECT tool, count(*) AS calls, count(error) AS errors\nFROM v_tool_calls GROUP BY 1 ORDER BY 2 DESC",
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
  let runs = 0;

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runButton.click();
  }

  async function run() {
    const mine = ++runs;
    fill(outcome, "Running…");
    fill(result);
    const [words, rows] = await answerTo(input.value).catch((error) => [
      el("span.error", error.message),
    ]);
    if (mine !== runs) return;
    fill(outcome, words);
    fill(result, rows);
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

async function answerTo(query) {
  const json = await (await ask("sql", { query })).text();
  const { columns, rows, truncated, warning } = parseExactly(json, String);
  const count = `${rows.length} ${rows.length === 1 ? "row" : "rows"}`;
  return [truncated ? `The first ${count}` : count, [problem(warning), table(columns, rows)]];
}
