// A stretch of one of a session's lists, with no gap in it, that grows at either end.

import { find } from "./api.js";

const PAGE = 50;
const MOST_AT_ONCE = 500;

export class Rows {
  /** Oldest first. */
  all = [];
  hasEarlier = false;
  hasLater = false;
  #changedFrom = Infinity;
  #read;

  constructor(path, sessionKey) {
    this.#read = async (place) => {
      const { items = [], next = null } = (await find(path, { sessionKey, ...place })) ?? {};
      return { items: items.sort((a, b) => a.id - b.id), more: next !== null };
    };
  }

  /** Start over with the rows on both sides of an id, or with the latest. */
  async open(around) {
    const [earlier, later] = await Promise.all([
      this.#read({ before: around === undefined ? null : around + 1 }),
      around === undefined ? { items: [], more: false } : this.#read({ after: around }),
    ]);
    this.all = [...earlier.items, ...later.items];
    this.hasEarlier = earlier.more;
    this.hasLater = later.more;
  }

  async readEarlier() {
    if (!this.hasEarlier) return;
    const { items, more } = await this.#read({ before: this.all[0]?.id });
    this.all = [...items, ...this.all];
    this.hasEarlier = more;
  }

  async readLater() {
    if (!this.hasLater) return;
    const { items, more } = await this.#read({ after: this.all.at(-1)?.id ?? 0 });
    this.all = [...this.all, ...items];
    this.hasLater = more;
  }

  noteChange(id) {
    this.#changedFrom = Math.min(this.#changedFrom, id);
  }

  /** Read the last rows again, and any that changed. If it is at the end, take in the new ones. */
  async refresh() {
    const first = this.all[0]?.id ?? 1;
    const last = this.all.at(-1)?.id ?? 0;
    const from = Math.max(first, Math.min(this.#changedFrom, this.all.at(-PAGE)?.id ?? first));
    const rows = this.all.filter((row) => row.id < from);
    const before = this.hasLater ? last + 1 : null;
    let page;
    this.#changedFrom = Infinity;
    do {
      const after = Math.max(from - 1, rows.at(-1)?.id ?? 0);
      page = await this.#read({ after, before, limit: MOST_AT_ONCE });
      rows.push(...page.items);
    } while (page.more && rows.at(-1).id < last);
    this.all = rows;
    this.hasLater ||= page.more;
  }
}
