// Signing in, choosing the page, and keeping it fresh.

import { Unreachable, get, token } from "./api.js";
import { attentionPage } from "./attention.js";
import { chatsPage } from "./chats.js";
import { fill, toast } from "./dom.js";
import { follow } from "./live.js";
import { searchPage } from "./search.js";
import { sqlPage } from "./sql.js";
import { refreshTrace } from "./trace.js";
import { usagePage } from "./usage.js";

const PAUSE_MS = 200;
const HEALTH_MS = 10_000;

/** Each makes `{ node, open?(query), refresh?() }`, once, so a page keeps what was typed into it. */
const MAKERS = {
  chats: chatsPage,
  attention: attentionPage,
  search: searchPage,
  usage: usagePage,
  sql: sqlPage,
};

const byId = (id) => document.getElementById(id);
const pages = {};
let page;

function route() {
  if (takeToken()) return location.reload();
  const [, wanted, query] = /^#\/(\w+)\??(.*)/.exec(location.hash) ?? [];
  const name = Object.hasOwn(MAKERS, wanted) ? wanted : "chats";
  page = pages[name] ??= MAKERS[name]();
  if (!page.node.isConnected) fill(document.querySelector("main"), page.node);
  for (const link of document.querySelectorAll("#top nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  page.open?.(new URLSearchParams(query));
  refresh();
}

let refreshing = false;
let stale = false;

/** However many events come, one refresh runs at a time, with a pause after it. */
async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    await Promise.all([page.refresh?.(), refreshHeader(), refreshTrace()]).catch((error) => {
      if (!(error instanceof Unreachable)) toast(error);
    });
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  refreshing = false;
}

async function refreshHeader() {
  const [{ status, problems }, counts] = await Promise.all([get("status"), get("counts")]);
  showHealth(status, { ok: "Healthy", degraded: "Degraded", down: "Cannot store" }[status]);
  fill(
    byId("attention-count"),
    problems.length + counts.failed_replies + counts.pending_pairings || "",
  );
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

async function enter() {
  try {
    await refreshHeader();
  } catch (error) {
    if (error.status !== 401) {
      toast(error);
      return setTimeout(enter, 1000);
    }
    token.forget();
    fill(byId("sign-in-error"), "That is not this gateway's token.");
    return askForToken();
  }
  byId("sign-in").remove();
  byId("app").hidden = false;
  byId("sign-out").onclick = signOut;
  addEventListener("token-refused", signOut);
  addEventListener("hashchange", route);
  addEventListener("changed", refresh);
  addEventListener("connection", ({ detail: up }) => up || showHealth("down", "Reconnecting"));
  setInterval(() => document.hidden || refresh(), HEALTH_MS); // A channel's failure is no event.
  route();
  follow();
}

takeToken();
if (token.get()) enter();
else askForToken();
