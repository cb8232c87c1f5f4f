// Signing in, choosing the page, and keeping it fresh.

import { Unreachable, get, token } from "./api.js";
import { attentionPage, countUrgent } from "./attention.js";
import { auditPage } from "./audit.js";
import { chatsPage } from "./chats.js";
import { fill, toast } from "./dom.js";
import { follow } from "./live.js";
import { oneAtATime } from "./pacing.js";
import { peoplePage } from "./people.js";
import { me } from "./roles.js";
import { schedulesPage } from "./schedules.js";
import { searchPage } from "./search.js";
import { sqlPage } from "./sql.js";
import { refreshTrace } from "./trace.js";
import { forgetUnsent } from "./unsent.js";
import { usagePage } from "./usage.js";

const PAUSE_MS = 200;
const HEALTH_MS = 10_000;

/** Each makes `{ node, open?(query), close?(), refresh?() }` once, so it keeps what was typed. */
const MAKERS = {
  chats: chatsPage,
  attention: attentionPage,
  schedules: schedulesPage,
  people: peoplePage,
  search: searchPage,
  usage: usagePage,
  audit: auditPage,
  sql: sqlPage,
};

const byId = (id) => document.getElementById(id);
const pages = {};
let page;

function route() {
  if (takeToken()) return location.reload();
  const [, wanted, query] = /^#\/(\w+)\??(.*)/.exec(location.hash) ?? [];
  const name = Object.hasOwn(MAKERS, wanted) ? wanted : "chats";
  page?.close?.();
  page = pages[name] ??= MAKERS[name]();
  if (!page.node.isConnected) fill(document.querySelector("main"), page.node);
  for (const link of document.querySelectorAll("#top nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  document.querySelector("#top nav [aria-current]").scrollIntoView({ block: "nearest" });
  page.open?.(new URLSearchParams(query));
  refresh();
}

const refresh = oneAtATime(PAUSE_MS, () =>
  Promise.all([page.refresh?.(), refreshHeader(), refreshTrace()]).catch((error) => {
    if (!(error instanceof Unreachable)) toast(error);
  }),
);

async function refreshHeader() {
  const [{ status, problems }, urgent] = await Promise.all([get("status"), countUrgent()]);
  showHealth(status, { ok: "Healthy", degraded: "Degraded", down: "Cannot store" }[status]);
  fill(byId("attention-count"), problems.length + urgent || "");
}

/** The gateway ends the stream of a token whose role changes, and then other controls apply. */
async function onConnection({ detail: up }) {
  if (!up) showHealth("down", "Reconnecting");
  const now = await get("me").catch(() => me);
  if (now.role !== me.role || now.name !== me.name) location.reload();
}

function showHealth(status, words) {
  if (byId("health").textContent !== words) fill(byId("health"), words).dataset.status = status;
}

/** Moves a token out of the address, so that it is neither bookmarked nor shared. */
function takeToken() {
  const given = /^#token=(.+)/.exec(location.hash)?.[1];
  if (given) {
    token.set(decodeURIComponent(given));
    history.replaceState(null, "", location.pathname);
  }
  return given;
}

function signOut() {
  token.forget();
  location.reload();
}

function askForToken() {
  byId("sign-in").hidden = false;
  byId("token").focus();
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    token.set(byId("token").value.trim());
    enter();
  };
}

function refuse(why) {
  token.forget();
  fill(byId("sign-in-error"), why);
  askForToken();
}

async function enter() {
  try {
    Object.assign(me, await get("me"));
  } catch (error) {
    if (error.status === 401) return refuse("That is not this gateway's token.");
    toast(error);
    return setTimeout(enter, 1000);
  }
  if (me.role === "chat") return refuse("That token has the role chat, which may not read here.");
  fill(byId("me"), me.name === me.role ? "" : `${me.name}, ${me.role}`);
  byId("sign-in").remove();
  byId("app").hidden = false;
  byId("sign-out").onclick = () => {
    forgetUnsent();
    signOut();
  };
  addEventListener("token-refused", signOut);
  addEventListener("hashchange", route);
  addEventListener("changed", refresh);
  addEventListener("connection", onConnection);
  setInterval(() => document.hidden || refresh(), HEALTH_MS); // A channel's failure is no event.
  route();
  follow();
}

takeToken();
if (token.get()) enter();
else askForToken();
