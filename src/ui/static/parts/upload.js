// A new job, from files that are picked, or dropped anywhere on the page.

import { submit } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { plural, size } from "../lib/format.js";
import { currentRoute, go, jobLink } from "../lib/route.js";
import { openDialog, showError } from "./dialog.js";
import { optionFields, readOptions } from "./options.js";
import { button } from "./widgets.js";

const MOST_LISTED = 200;

/**
 * Adds to the open dialog's files.
 * @type {((files: File[]) => void) | null}
 */
let addFiles = null;

export function openUpload() {
  /** @type {File[]} */
  let files = [];
  const picker = h("input", { type: "file", multiple: true, class: "unseen", "aria-label": "Files" });
  const [list, total, progress] = [
    h("ul", "files"),
    h("p", "muted"),
    h("progress", { hidden: true, "aria-label": "Upload" }),
  ];
  const show = (/** @type {File[]} */ chosen) => {
    files = chosen;
    const remove = (/** @type {File} */ file) =>
      button("×", () => show(files.filter((other) => other !== file)), {
        class: "quiet",
        "aria-label": `Remove ${file.name}`,
      });
    fill(
      list,
      files.slice(0, MOST_LISTED).map((file) => h("li", {}, h("code", {}, file.name), size(file.size), remove(file))),
    );
    fill(
      total,
      files.length > 1 && `${plural(files.length, "file")}, ${size(files.reduce((sum, file) => sum + file.size, 0))}`,
    );
    picker.value = "";
    picker.required = files.length === 0;
  };
  addFiles = (more) => show([...files, ...more]);
  picker.onchange = () => addFiles?.([...(picker.files ?? [])]);
  show([]);

  const kinds = "Heap profiles, executables and ThinLTO objects, or a contextual profile and its decisions";
  const zone = h(
    "label",
    "dropzone",
    picker,
    h("strong", {}, "Drop files or folders, or choose files"),
    h("small", {}, kinds),
  );
  const dialog = openDialog(
    "New job",
    [zone, list, total, optionFields({}, currentRoute().query.getAll("label")), progress],
    {
      text: "Analyze",
      async run(values, closed) {
        progress.hidden = false;
        const sent = submit(files, readOptions(values), (share) => (progress.value = share), closed);
        go(jobLink(await sent.finally(() => (progress.hidden = true))));
      },
    },
  );
  dialog.addEventListener("close", () => (addFiles = null));
}

/** @param {DataTransfer} dropped */
async function filesIn(dropped) {
  // The transfer is emptied once the event has passed, so everything is taken from it first.
  const items = [...dropped.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const files = items.flatMap(({ entry, file }) => (file && !entry?.isDirectory ? [file] : []));
  const pending = items.flatMap(({ entry }) => (entry?.isDirectory ? [entry] : []));
  for (const entry of pending) {
    if (entry.isFile) {
      files.push(
        await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject)),
      );
      continue;
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    /** @type {() => Promise<FileSystemEntry[]>} */
    const read = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    for (let batch = await read(); batch.length > 0; batch = await read()) pending.push(...batch);
  }
  return files;
}

export function acceptDrops() {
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
    if (!addFiles) openUpload();
    filesIn(event.dataTransfer).then((files) => addFiles?.(files), showError);
  });
}
