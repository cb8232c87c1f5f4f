// What was typed and not yet sent, by session. It outlasts a reload, until signing out.

import { me } from "./roles.js";

const PREFIX = "unsent ";

/** The value is the `text`, the uploaded `files`, the `target`, and the last unanswered `attempt`. */
export function unsentIn(session) {
  const name = `${PREFIX}${me.name} ${session}`;
  const read = () => ({ text: "", files: [], ...JSON.parse(localStorage.getItem(name)) });
  function write(unsent) {
    try {
      if (!(unsent.text || unsent.files.length || unsent.attempt)) localStorage.removeItem(name);
      else localStorage.setItem(name, JSON.stringify(unsent));
    } catch {
      localStorage.removeItem(name); // It is too long to keep, and an older one would mislead.
    }
  }
  return { read, write };
}

export function forgetUnsent() {
  for (const name of Object.keys(localStorage))
    if (name.startsWith(PREFIX)) localStorage.removeItem(name);
}
