// A section that shows a paged list, and as much more of it as is asked for.

import { firstRows } from "./api.js";
import { action, section } from "./dom.js";

export const PAGE = 50;

export function pagedSection(title, path, draw, empty) {
  const list = section(title, draw, empty);
  const more = action("Show more", showMore, "button.quiet.more");
  let wanted = PAGE;
  let query;
  let reads = 0;
  more.hidden = true;
  list.node.append(more);

  function showMore() {
    wanted *= 2;
    return refresh();
  }

  /** Returns the rows. */
  async function refresh(newQuery = query) {
    query = newQuery;
    const mine = ++reads;
    const found = await firstRows(path, query, wanted);
    if (mine === reads) {
      list.show(found.items);
      more.hidden = !found.more;
    }
    return found.items;
  }

  return { ...list, refresh };
}
