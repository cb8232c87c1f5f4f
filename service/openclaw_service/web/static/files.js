// Stored files: a picture is shown, and any file can be saved.

import { request } from "./api.js";
import { action, el } from "./dom.js";

// Not SVG, which can hold a script.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** `media` is a transcript row's JSON list. */
export function files(media) {
  return media && el("div.files", JSON.parse(media).map(file));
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
