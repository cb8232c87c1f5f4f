// The gateway's events, as `changed`, `status`, `delta` and `connection` events on the window.

import { request } from "./api.js";

const RECONNECT_MS = 1000;

/** By session, what the model has written since the last stored entry. */
export const drafts = new Map();

const announce = (name, detail) => dispatchEvent(new CustomEvent(name, { detail }));

/** Never returns. It needs no cursor, because the pages read what is stored after each `ready`. */
export async function follow() {
  for (;;) {
    // A browser opens six connections to a host at most, so hidden tabs give theirs up.
    const hidden = new AbortController();
    document.onvisibilitychange = () => document.hidden && hidden.abort();
    if (!document.hidden) await listen(hidden.signal).catch(() => {});
    drafts.clear();
    announce("connection", false);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

// EventSource cannot send an Authorization header.
async function listen(signal) {
  const response = await request("events", {}, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done;) {
    const blocks = (rest + part.value).split("\n\n");
    rest = blocks.pop();
    for (const lines of blocks.map((block) => block.split("\n"))) {
      const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
      if (field("event: ")) receive(field("event: "), JSON.parse(field("data: ")));
    }
  }
}

function receive(name, data) {
  if (name === "delta") return extendDraft(data);
  const answered = name === "entry" && data.role === "assistant" && data.run_id;
  const ended = name === "status" && data.of === "run" && data.status !== "running";
  if (answered || ended) drafts.delete(data.session_key);
  if (name === "status") announce("status", data);
  if (name === "ready") announce("connection", true);
  announce("changed");
}

function extendDraft({ session_key: key, kind, text }) {
  if (kind === "restart" || !drafts.has(key)) drafts.set(key, { text: "", reasoning: "" });
  if (kind !== "restart") drafts.get(key)[kind] += text;
  announce("delta", key);
  if (kind === "restart") announce("changed"); // The turn's files have been downloaded by now.
}
