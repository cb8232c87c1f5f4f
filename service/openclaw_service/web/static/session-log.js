// The part of a session that has been read: its entries, messages and replies over one time.

import { find, get } from "./api.js";
import { isLocalAside, isMarkdown, itemsOf } from "./merging.js";
import { asWritten, parse } from "./markdown.js";
import { Rows } from "./rows.js";

const MOST_WAITING = 500;

const timeOf = (row) => row.received_at ?? row.created_at;

export class SessionLog {
  queue = [];
  #key;
  #lists;
  #parsed = new Map();
  #reading = Promise.resolve();

  constructor(key) {
    this.#key = key;
    this.#lists = ["transcript", "messages", "outbox"].map((path) => new Rows(path, key));
    [this.entries, this.messages, this.replies] = this.#lists;
  }

  get hasEarlier() {
    return this.#lists.some((rows) => rows.hasEarlier);
  }

  get hasLater() {
    return this.#lists.some((rows) => rows.hasLater);
  }

  /** At an entry, or at the end. */
  async open(entry) {
    const at = entry && (await find(`transcript/${entry}/position`));
    const ids = at ? [entry, at.message ?? 0, at.reply ?? 0] : [];
    await this.#read((rows, n) => rows.open(ids[n]));
  }

  refresh = () => this.#read((rows) => rows.refresh());
  readEarlier = () => this.#read((rows) => rows.readEarlier());
  readLater = () => this.#read((rows) => rows.readLater());

  noteStatus({ of, id }) {
    ({ message: this.messages, reply: this.replies })[of]?.noteChange(id);
  }

  /** Anything may have changed while no events came. */
  noteOutage() {
    for (const rows of this.#lists) rows.noteChange(0);
  }

  /** One read waits for another, so that neither undoes the other. */
  #read(each) {
    const read = async () => {
      [{ items: this.queue }] = await Promise.all([
        get("queue", { sessionKey: this.#key, limit: MOST_WAITING }),
        ...this.#lists.map(each),
      ]);
      const texts = [
        ...this.entries.all.filter(isMarkdown).map((entry) => entry.content),
        ...this.replies.all.filter(isLocalAside).map((reply) => reply.text),
      ];
      this.#parsed = await parse(texts, this.#parsed);
    };
    return (this.#reading = this.#reading.then(read, read));
  }

  /** What was `said` in the time that every list has been read for, and what is `waiting`. */
  items() {
    const edges = (more, end) =>
      this.#lists
        .filter((rows) => rows[more] && rows.all.length)
        .map((rows) => timeOf(rows.all.at(end)))
        .sort();
    const since = edges("hasEarlier", 0).at(-1) ?? "";
    const until = edges("hasLater", -1).at(0) ?? "9";
    const partsOf = (text) => this.#parsed.get(text) ?? asWritten(text);
    const [entries, messages, replies] = this.#lists.map((rows) => rows.all);
    const { said, waiting } = itemsOf({ entries, messages, replies, queue: this.queue }, partsOf);
    return {
      said: said.filter(({ at }) => since <= at && at <= until),
      waiting: this.hasLater ? [] : waiting,
    };
  }
}
