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

const attachmentsOf = (message) => JSON.parse(message.attachments ?? null) ?? [];

export const fileNames = (message) =>
  attachmentsOf(message).map(({ name, mime }) => name ?? mime ?? "a file");

/** A platform's files are not downloaded until a run takes their message, so they are only named. */
export function attached(message) {
  const shown =
    message.channel === "local"
      ? attachmentsOf(message).map((upload) => file({ ...upload, file: upload.ref }))
      : fileNames(message).map((name) => el("span.chip", name));
  return shown.length > 0 && el("div.files", shown);
}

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
