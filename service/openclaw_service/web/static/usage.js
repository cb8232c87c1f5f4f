// The Usage page: tokens and cost over the last thirty days.

import { get } from "./api.js";
import { action, el, sync, table } from "./dom.js";
import { chatLink, compact, day, dollars, exact, tokensIn } from "./format.js";

const DAYS = 30;
const DAY_MS = 86_400_000;
const ROWS_A_PAGE = 500;
const SERIES = {
  input: (row) => row.input_tokens,
  cached: (row) => row.cache_read_tokens + row.cache_write_tokens,
  output: (row) => row.output_tokens,
};
const LABELS = {
  model: ({ key }) => key,
  day: ({ key }) => el("time", { datetime: key }, day(key)),
  sender: ({ key, name }) => [name && [el("bdi", name), " "], el("span.muted", key)],
  session: ({ key }) => chatLink(key),
};

const daysAgo = (days) => new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);

export function usagePage() {
  const overview = el("div");
  const tables = Object.keys(LABELS).map(breakdown);

  async function refresh() {
    const [, daily] = await Promise.all(tables.map((each) => each.refresh()));
    const days = Array.from({ length: DAYS }, (_, index) => daysAgo(DAYS - 1 - index));
    sync(overview, [[daily, days]], () => el("div.stack", figures(daily), chart(days, daily)));
  }

  const title = el("h1", "Usage ", el("small", `last ${DAYS} days, UTC`));
  return {
    node: el(
      "div.page",
      title,
      overview,
      tables.map(({ node }) => node),
    ),
    refresh,
  };
}

function figures(daily) {
  const sum = (of) => daily.reduce((total, row) => total + of(row), 0);
  const cost = daily.some((row) => row.cost !== null) ? sum((row) => row.cost) : null;
  const figure = (name, value) => el("div.card", el("dt", name), el("dd", value));
  return el(
    "dl.figures",
    figure("Model calls", exact(sum((row) => row.calls))),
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

function breakdown(by) {
  const columns = [by[0].toUpperCase() + by.slice(1), "Cost", "Input", "Cached", "Output", "Calls"];
  const body = el("div.amounts");
  const more = action("Show more", () => refresh((pages += 1)), "button.quiet.more");
  let pages = 1;
  more.hidden = true;

  const cells = (row) => [
    LABELS[by](row),
    dollars(row.cost),
    ...Object.values(SERIES).map((of) => exact(of(row))),
    exact(row.calls),
  ];

  async function refresh() {
    const read = (_, page) =>
      get("usage", {
        by,
        since: daysAgo(DAYS - 1),
        limit: ROWS_A_PAGE,
        offset: page * ROWS_A_PAGE,
      });
    const rows = (await Promise.all(Array.from({ length: pages }, read))).flat();
    if (by === "day") rows.reverse();
    sync(body, [rows], () => table(columns, rows.map(cells)));
    node.hidden = !rows.length;
    more.hidden = rows.length !== pages * ROWS_A_PAGE;
    return rows;
  }

  const node = el("section", { "aria-label": `By ${by}`, hidden: true }, body, more);
  return { node, refresh };
}
