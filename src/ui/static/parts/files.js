// Choosing a job's files, in a dialog or by dropping them anywhere on the page.

import { fill, h } from "../lib/dom.js";
import { plural, size } from "../lib/format.js";
import { likeliestProfile } from "../lib/names.js";
import { showError } from "./dialog.js";
import { button } from "./widgets.js";

/** @typedef {{ name: string, size?: number, place?: number }} Listed A file of the user's, or one that the server has at that `place`. */

const MOST_LISTED = 200;

/** @type {WeakSet<Listed>} */
const foundInFolders = new WeakSet();
/** @type {{ element: HTMLElement, add: (files: File[]) => void } | null} */
let latestPicker = null;

/** @param {Listed[]} stored The files of the job that is rerun. */
export function filePicker(stored = []) {
  let listed = stored;
  const input = h("input", { type: "file", multiple: true, class: "unseen", "aria-label": "Files" });
  const list = h("ul", "files");
  const total = h("p", "muted");
  const row = (/** @type {Listed} */ file) => {
    const remove = () => show(listed.filter((other) => other !== file));
    const cross = button("×", remove, { class: "quiet", "aria-label": `Remove ${file.name}` });
    return h("li", {}, h("code", {}, file.name), file.size !== undefined && size(file.size), cross);
  };
  const show = (/** @type {Listed[]} */ files) => {
    listed = files;
    const bytes = files.reduce((sum, file) => sum + (file.size ?? 0), 0);
    fill(list, files.slice(0, MOST_LISTED).map(row));
    fill(total, files.length > 1 && `${plural(files.length, "file")}, ${size(bytes)}`);
    input.value = "";
    input.required = files.length === 0;
  };
  const add = (/** @type {File[]} */ more) => {
    const names = new Set(more.map((file) => file.name));
    const isReplaced = (/** @type {Listed} */ file) => stored.includes(file) && names.has(file.name);
    show([...listed.filter((file) => !isReplaced(file)), ...more]);
  };
  input.onchange = () => add([...(input.files ?? [])]);
  show(stored);

  const kinds = "Heap profiles, executables and ThinLTO objects, or a contextual profile and its decisions";
  const invitation = stored.length > 0 ? "Drop or choose files to add" : "Drop files or folders, or choose files";
  const zone = h("label", "dropzone", input, h("strong", {}, invitation), stored.length === 0 && h("small", {}, kinds));
  latestPicker = { element: zone, add };

  const chosen = () => {
    const added = listed.filter((file) => file instanceof File);
    // A job shows only its first files, and goes by its profile's name.
    const profile = likeliestProfile(added);
    const files = added.toSorted((a, b) => Number(b === profile) - Number(a === profile));
    const removed = stored.filter((file) => !listed.includes(file));
    const query = {
      // Two files can have one name.
      without_file_at: removed.flatMap(({ place }) => (place === undefined ? [] : String(place))),
      without_file: removed.flatMap(({ name, place }) => (place === undefined ? name : [])),
      skip_unknown: added.some((file) => foundInFolders.has(file)) ? "true" : null,
    };
    return { files, query };
  };
  return { elements: [zone, list, total], chosen };
}

/** @param {DataTransfer} dropped */
async function filesIn(dropped) {
  // The transfer is emptied once the event has passed, so everything is taken from it first.
  const items = [...dropped.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const files = items.flatMap(({ entry, file }) => (file && !entry?.isDirectory ? [file] : []));
  const pending = items.flatMap(({ entry }) => (entry?.isDirectory ? [entry] : []));
  for (const entry of pending) {
    if (entry.isFile) {
      /** @type {File} */
      const file = await new Promise((resolve, reject) =>
        /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
      );
      foundInFolders.add(file);
      files.push(file);
      continue;
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    /** @type {() => Promise<FileSystemEntry[]>} */
    const read = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    for (let batch = await read(); batch.length > 0; batch = await read()) pending.push(...batch);
  }
  return files;
}

/** @param {() => void} openPicker For a drop while no dialog takes files. */
export function acceptDrops(openPicker) {
  const mark = (/** @type {boolean} */ dragging) => document.body.classList.toggle("dragging", dragging);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  addEventListener("dragleave", (event) => mark(event.relatedTarget !== null && document.body.matches(".dragging")));
  addEventListener("drop", (event) => {
    mark(false);
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (!latestPicker?.element.isConnected) openPicker();
    filesIn(event.dataTransfer).then((files) => latestPicker?.add(files), showError);
  });
}
