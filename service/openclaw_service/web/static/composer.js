// The box under the log. It always says where its text will go, and until it knows, it is shut.

import { newId, post, upload } from "./api.js";
import { action, el, fill, sync, toast } from "./dom.js";
import { idOf } from "./targets.js";
import { unsentIn } from "./unsent.js";

export function composer(onSent) {
  const input = el("textarea", {
    rows: 1,
    dir: "auto",
    "aria-label": "Message",
    onkeydown,
    oninput,
  });
  const picker = el("input", { type: "file", multiple: true, hidden: true, onchange: addFiles });
  const attach = action("Attach", () => picker.click(), "button.quiet");
  const chosen = el("ul.chips", { "aria-label": "Attached" });
  const to = el("select", {
    "aria-label": "Recipient",
    onchange: () => aim(targets[to.selectedIndex]),
  });
  const send = el("button.primary", "Send");
  const node = el("form.composer", { hidden: true, onsubmit }, to, chosen, input, attach, send);
  let store, unsent, target, targets;
  let uploads = Promise.resolve();
  let failedUploads = 0;
  let picked = false;

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    node.requestSubmit();
  }

  function oninput() {
    change({ text: input.value });
  }

  function change(fields) {
    unsent = { ...unsent, ...fields, target };
    store.write(unsent);
    sync(chosen, unsent.files, chip);
  }

  function chip(file) {
    const others = () => unsent.files.filter((each) => !isSameFile(each, file));
    const remove = action("×", () => change({ files: others() }), "button.link");
    remove.ariaLabel = `Remove ${file.name}`;
    return el("li.chip", file.name, remove);
  }

  function addFiles() {
    for (const file of picker.files) uploads = uploads.then(() => addFile(file));
    picker.value = "";
  }

  async function addFile(file) {
    fill(attach, "Uploading…");
    try {
      const added = await upload(file);
      change({ files: [...unsent.files.filter((each) => !isSameFile(each, added)), added] });
    } catch (error) {
      toast({ message: `${file.name} was not attached. ${error.message}` });
      failedUploads += 1;
    }
    fill(attach, "Attach");
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (input.readOnly) return;
    input.readOnly = true;
    const failedBefore = failedUploads;
    await uploads;
    const isWhole = failedUploads === failedBefore;
    if (isWhole && (unsent.text.trim() || unsent.files.length)) await submit().catch(toast);
    input.readOnly = false;
  }

  async function submit() {
    const { text, files } = unsent;
    if (files.length && target.path !== "messages")
      throw new Error("Files can go only to the agent. Remove them, or choose another recipient.");
    const body = { text, ...(files.length && { attachments: files }), ...target.fields };
    const said = JSON.stringify([target.path, body]);
    // Until its receipt comes, the same words keep their id, and so cannot be sent twice.
    const attempt = unsent.attempt?.said === said ? unsent.attempt : { said, id: newId() };
    change({ attempt });
    const receipt = await post(target.path, { ...body, id: attempt.id });
    if (receipt.duplicate) toast({ message: "That had been sent already." });
    if (!node.isConnected) return forgetIfUntouched(text, attempt);
    input.value = "";
    change({
      text: "",
      files: unsent.files.filter((file) => !files.includes(file)),
      attempt: null,
    });
    await onSent(receipt);
  }

  /** The chat was left meanwhile, and may have been opened and typed in again. */
  function forgetIfUntouched(text, { id }) {
    const now = store.read();
    if (now.attempt?.id === id && now.text === text) store.write({ text: "", files: [] });
  }

  function aim(at) {
    picked = true;
    target = at;
    change();
    show();
  }

  function show() {
    const hints = targets.map(({ hint }) => hint);
    sync(to, [...hints.entries()], ([, hint]) => el("option", hint));
    to.selectedIndex = targets.findIndex((each) => idOf(each) === idOf(target));
    to.hidden = targets.length === 1 && target.path === "messages" && !target.fields.sender;
    input.placeholder = to.hidden ? target.hint : "Message";
    attach.hidden = target.path !== "messages";
  }

  /** Once there is something to send, its target holds, whoever writes to the session meanwhile. */
  function address(name, offered) {
    node.hidden = !offered.length;
    if (node.hidden) return;
    if (!store) {
      store = unsentIn(name);
      ({ target } = unsent = store.read());
      input.value = unsent.text;
      sync(chosen, unsent.files, chip);
      node.append(picker);
    }
    const holds = target && (picked || unsent.text || unsent.files.length);
    if (!holds) [target] = offered;
    const isOffered = offered.some((each) => idOf(each) === idOf(target));
    targets = isOffered ? offered : [target, ...offered];
    show();
  }

  return { node, address };
}

const isSameFile = (a, b) => a.ref === b.ref && a.name === b.name;
