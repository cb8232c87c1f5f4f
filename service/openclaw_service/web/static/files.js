// Stored files: a picture is shown, and any file can be saved.

import { request } from "./api.js";
import { action, el } from "./dom.js";

// Not SVG, which can hold a script.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

// How the model is told where a file is. A search's snippet may hold only one end of it.
const PATH_NOTE = /\[media attached[^\n]*|\S*[0-9a-f]{64}\S* \([^)\n]*\)\]/g;

export const withoutPaths = (text) => text.replace(PATH_NOTE, "(a file)");

/** A `user` entry's content: what the person wrote, and the text that was read from their files. */
export function wordsAndDocuments({ content, prompt, media }) {
  const cut = prompt?.endsWith("\f") ? content.lastIndexOf("\f") : content.length;
  const words = content.slice(0, cut);
  const onlyNotes = media && words.search(PATH_NOTE) === 0;
  return [onlyNotes ? "" : words, content.slice(cut + 1).trim()];
}

/** `media` is a row's JSON: one file, or a list. */
export function files(media) {
  return media && el("div.files", [JSON.parse(media)].flat().map(file));
}

/** A message's attachments, which are not downloaded until a run takes it. */
export const fileNames = ({ attachments }) =>
  (JSON.parse(attachments ?? null) ?? []).map(({ name, mime }) => name ?? mime ?? "a file");

function file({ file: ref, mime, name }) {
  const address = async () =>
    URL.createObjectURL(await (await request(`attachments/${encodeURIComponent(ref)}`)).blob());

  async function save() {
    const href = await address();
    el("a", { href, download: name ?? ref }).click();
    URL.revokeObjectURL(href);
  }

  const button = action(name ?? mime, save);
  if (PICTURES.includes(mime)) {
    const picture = el("img", { alt: "", onload: () => URL.revokeObjectURL(picture.src) });
    address().then(
      (source) => button.prepend(Object.assign(picture, { src: source })),
      () => {},
    );
  }
  return button;
}
