// The Schedules page: what will be said or asked later, and a form to add to it.

import { get, newId, post } from "./api.js";
import {
  el,
  excerpt,
  field,
  fill,
  folded,
  meta,
  options,
  pill,
  problem,
  row,
  sync,
} from "./dom.js";
import { chatLink, duration, nameOf, time } from "./format.js";
import { oneAtATime } from "./pacing.js";
import { pagedSection } from "./paging.js";
import { control, may } from "./roles.js";
import { routeOf } from "./targets.js";
import { traceButton } from "./trace.js";

const MINUTE_MS = 60_000;
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const KINDS = { prompt: "Ask the agent", text: "Send these words" };

export function schedulesPage() {
  const list = pagedSection("Schedules", "schedules", scheduleRow, "There are none.");
  const refreshList = () => list.refresh({ status: status.value || null });
  const status = el(
    "select",
    { "aria-label": "Status", onchange: refreshList },
    options({ active: "Active", done: "Done", cancelled: "Cancelled", "": "All" }),
  );
  const form = may("operator") && scheduleForm();
  list.header.append(status);
  const node = el(
    "div.page",
    el("h1", "Schedules"),
    form && folded("add", "Add a schedule", form.node),
    list.node,
  );
  return { node, open: form.findChats, refresh: refreshList };
}

export function scheduleRow(schedule) {
  const { id, cron, every_ms: every, tz, failures, last_message_id: last } = schedule;
  const active = schedule.status === "active";
  const rule = cron ? el("code", cron) : every ? `every ${duration(every)}` : "once";
  return row(
    [
      excerpt(schedule.text),
      problem(failures > 0 && `Its last firings have failed: ${failures}.`),
      meta(
        active ? el("strong", "next ", time(schedule.next_at)) : pill(schedule.status),
        schedule.reason && el("span", schedule.reason),
        el("span", rule, cron && tz && ` in ${tz}`),
        el("span", schedule.kind),
        chatLink(schedule.session_key, `${schedule.channel} ${schedule.conversation}`),
        el("span", "by ", el("bdi", schedule.created_by)),
        last && traceButton(last, "Trace the last"),
      ),
    ],
    active && control("Cancel", () => post(`schedules/${id}/cancel`)),
  );
}

function scheduleForm() {
  const findChats = oneAtATime(150, () => offerChats().catch(showError));
  const name = el("input", { type: "search", maxlength: 100, oninput: findChats });
  const chat = el("select", { required: true });
  const text = el("textarea", { rows: 2, dir: "auto", required: true });
  const kind = el("select", options(KINDS));
  const timings = {
    at: field("At", el("input", { type: "datetime-local", required: true })),
    everyMs: field("Minutes apart", el("input", { type: "number", min: 1, required: true })),
    cron: field("Cron line", el("input", { placeholder: "0 9 * * 1-5", required: true })),
  };
  const repeat = el(
    "select",
    { onchange: () => fill(timing, timings[repeat.value]) },
    options({ at: "Once", everyMs: "At intervals", cron: "By a cron line" }),
  );
  const timing = el("div.field", timings.at);
  const zone = el("input", { value: ZONE, required: true });
  const error = el("p.error", { role: "alert" });
  const node = el(
    "form.fields",
    { onsubmit, oninput: () => (id = newId()) },
    el("div.whole", field("Text", text)),
    field("Find by name", name),
    field("Chat", chat),
    field("What to do", kind),
    field("Repeat", repeat),
    timing,
    field("Time zone", zone),
    el("div.whole.bar", el("button.primary", "Add"), error),
  );
  let id = newId();

  async function offerChats() {
    const q = name.value.trim();
    const sessions = q ? await get("sessions/named", { q }) : (await get("sessions")).items;
    const choices = sessions.flatMap(({ latest }) => (latest ? [choiceOf(latest)] : []));
    const unchosen = ["", choices.length ? "Choose…" : "No chat is found"];
    sync(chat, [unchosen, ...choices], ([value, label]) => el("option", { value }, label));
  }

  function showError({ message }) {
    fill(error, message);
  }

  function onsubmit(event) {
    event.preventDefault();
    const { value } = timing.querySelector("input");
    const when = { [repeat.value]: repeat.value === "everyMs" ? value * MINUTE_MS : value };
    const body = { id, text: text.value, kind: kind.value, tz: zone.value.trim(), ...when };
    fill(error);
    post("schedules", { ...body, to: JSON.parse(chat.value) }).then(
      () => (text.value = ""),
      showError,
    );
  }

  return { node, findChats };
}

const choiceOf = (chat) => [
  JSON.stringify(routeOf(chat)),
  `${nameOf(chat)} (${chat.channel} ${chat.conversation})`,
];
