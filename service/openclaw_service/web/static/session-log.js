// A session's rows, merged into what its log shows: the transcript, and what is kept out of it.

import { get } from "./api.js";
import { senderOf } from "./format.js";

const SHOWN_ELSEWHERE = ["debouncing", "queued", "running", "answered", "silent"];

/** The rows of one list, from some id up to the latest. */
class Rows {
  byId = new Map();
  #before = null;
  #readTo = 0;

  constructor(path, sessionKey) {
    this.read = (before) => get(path, { sessionKey, before });
  }

  get all() {
    return [...this.byId.values()].sort((a, b) => a.id - b.id);
  }

  get hasEarlier() {
    return this.#before !== null;
  }

  async readLatest() {
    const { items, next } = await this.read(null);
    if (next > this.#readTo) {
      // There may be a gap between this page and what was read before.
      for (const id of this.byId.keys()) if (id < next) this.byId.delete(id);
      this.#before = next;
    }
    this.#readTo = Math.max(0, ...items.map((row) => row.id));
    for (const row of items) this.byId.set(row.id, row);
  }

  async readEarlier() {
    if (!this.hasEarlier) return;
    const { items, next } = await this.read(this.#before);
    this.#before = next;
    for (const row of items) this.byId.set(row.id, row);
  }
}

export class SessionLog {
  queue = [];
  #key;
  #lists;

  constructor(key) {
    this.#key = key;
    this.#lists = ["transcript", "messages", "outbox"].map((path) => new Rows(path, key));
    [this.entries, this.messages, this.replies] = this.#lists;
  }

  async readLatest() {
    const lists = this.#lists.map((rows) => rows.readLatest());
    [{ items: this.queue }] = await Promise.all([
      get("queue", { sessionKey: this.#key }),
      ...lists,
    ]);
  }

  readEarlier = () => Promise.all(this.#lists.map((rows) => rows.readEarlier()));
  add = (entry) => this.entries.byId.set(entry.id, entry);
  reaches = (entryId) => !this.entries.hasEarlier || this.entries.all[0].id <= entryId;

  get hasEarlier() {
    return this.#lists.some((rows) => rows.hasEarlier);
  }

  /** In the order of time. */
  said() {
    const entries = this.entries.all;
    const runs = new Set(entries.map((entry) => entry.run_id).filter(Boolean));
    const isLeftOut = (m) =>
      !SHOWN_ELSEWHERE.includes(m.status) && (m.status === "context" || !runs.has(m.run_id));
    const isAside = (r) => r.status === "failed" || ["command", "notice"].includes(r.kind);
    const since = this.entries.hasEarlier ? entries[0].created_at : "";
    // The sort is stable, so at one instant a command comes before its acknowledgement.
    return [
      ...this.messages.all
        .filter(isLeftOut)
        .map((message) => ({ at: message.received_at, message })),
      ...this.#transcript(entries),
      ...this.replies.all.filter(isAside).map((reply) => ({ at: reply.created_at, reply })),
    ]
      .filter(({ at }) => at >= since)
      .sort((a, b) => (a.at > b.at) - (a.at < b.at));
  }

  waiting() {
    return this.queue.map((message) => ({ message }));
  }

  *#transcript(entries) {
    const messages = this.messages.all;
    const calls = new Map();
    for (const [index, entry] of entries.entries()) {
      const at = entry.created_at;
      if (index && entry.session_id !== entries[index - 1].session_id) yield { at, reset: true };
      if (entry.role === "tool" && calls.has(entry.call_id)) {
        calls.get(entry.call_id).result = entry;
      } else if (entry.role === "user") {
        yield { at, entry, ...originOf(entry, messages) };
      } else {
        const made = JSON.parse(entry.tool_calls) ?? [];
        for (const call of made) calls.set(call.id, call);
        yield { at, entry, calls: made };
      }
    }
  }
}

/** Who wrote a `user` entry, and the messages that it was made of. */
function originOf(entry, messages) {
  const theirs = messages.filter((m) => m.sender_id === entry.sender_id);
  const ofRun = theirs.filter(
    (m) => m.run_id && m.run_id === entry.run_id && m.status !== "context",
  );
  const quoted = ofRun.filter((m) => entry.content.includes(m.text));
  const sources = quoted.length ? quoted : ofRun;
  const name = sources[0]?.kind === "internal" ? "Internal turn" : senderOf(theirs.at(-1) ?? entry);
  return { name, sources: sources.map(({ id, status }) => ({ id, status })) };
}
