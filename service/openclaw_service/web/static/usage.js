// The Usage page: tokens and cost over the last thirty days.

import { get } from "./api.js";
import { el, sync, table } from "./dom.js";
import { compact, day, dollars, tokensIn } from "./format.js";

const DAYS = 30;
const DAY_MS = 86_400_000;
const MOST_ROWS = 20;
const SERIES = {
  input: (row) => row.input_tokens,
  cached: (row) => row.cache_read_tokens + row.cache_write_tokens,
  output: (row) => row.output_tokens,
};

export function usagePage() {
  const body = el("div");

  async function refresh() {
    const ago = (days) => new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);
    const days = Array.from({ length: DAYS }, (_, index) => ago(DAYS - 1 - index));
    const totals = await Promise.all(
      ["day", "model", "session"].map((by) => get("usage", { by, since: days[0] })),
    );
    sync(body, [totals], ([daily, models, sessions]) =>
      el(
        "div.stack",
        figures(daily),
        chart(days, daily),
        breakdown("Model", models),
        breakdown("Session", sessions),
      ),
    );
  }

  return {
    node: el("div.page", el("h1", "Usage ", el("small", `last ${DAYS} days, UTC`)), body),
    refresh,
  };
}

function figures(daily) {
  const sum = (of) => daily.reduce((total, row) => total + of(row), 0);
  const cost = daily.some((row) => row.cost !== null) ? sum((row) => row.cost) : null;
  const figure = (name, value) => el("div.card", el("dt", name), el("dd", value));
  return el(
    "dl.figures",
    figure("Model calls", compact(sum((row) => row.calls))),
    figure("Tokens", compact(sum(tokensIn))),
    figure("Cost", dollars(cost)),
  );
}

function chart(days, daily) {
  const highest = Math.max(1, ...daily.map(tokensIn));

  function column(date) {
    const row = daily.find(({ key }) => key === date);
    const title = `${day(date)}: ${row ? `${compact(tokensIn(row))} tokens, ${dollars(row.cost)}` : "nothing"}`;
    const part = ([name, of]) =>
      el(`i.${name}`, { style: { height: `${(100 * of(row)) / highest}%` } });
    return el("div", { title, role: "img" }, row && Object.entries(SERIES).map(part));
  }

  const legend = Object.keys(SERIES).map((name) => el("span", el(`i.${name}`), name));
  return el(
    "figure.chart.card",
    el("figcaption", el("h2", "Tokens a day"), legend),
    el("div.columns", { "data-highest": compact(highest) }, days.map(column)),
    el(
      "div.axis",
      [0, DAYS / 2, DAYS - 1].map((index) => el("span", day(days[index]))),
    ),
  );
}

function breakdown(name, rows) {
  const cells = (row) => [
    row.key,
    compact(row.calls),
    ...Object.values(SERIES).map((of) => compact(of(row))),
    dollars(row.cost),
  ];
  return el(
    "div.amounts",
    table(
      [name, "Calls", "Input", "Cached", "Output", "Cost"],
      rows.slice(0, MOST_ROWS).map(cells),
    ),
  );
}
