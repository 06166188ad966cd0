// The dialogs that make a job: from new files, or from those of another job.

import { apiUrl } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { currentRoute, go, jobLink } from "../lib/route.js";
import { submit } from "../lib/submit.js";
import { openDialog } from "./dialog.js";
import { filePicker } from "./files.js";
import { labelField, labelsOf, readLabels } from "./labels.js";
import { isRecording, optionFields, readOptions } from "./options.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @param {{ title: string, action: string, route: string }} words
 * @param {ReturnType<typeof filePicker>} picker
 * @param {Child} body
 * @param {(values: FormData) => Query} read
 */
function openSubmission({ title, action, route }, picker, body, read) {
  const progress = h("progress", { hidden: true, "aria-label": "Upload" });
  openDialog(title, [...[body].flat(2), progress], {
    text: action,
    writes: true,
    async run(values, closed) {
      const { files, query } = picker.chosen();
      const url = apiUrl(route, { ...read(values), ...query });
      progress.hidden = files.length === 0;
      const sent = submit(url, files, (share) => (progress.value = share), closed);
      go(jobLink(await sent.finally(() => (progress.hidden = true))));
    },
  });
}

export function openUpload() {
  const picker = filePicker();
  const fields = h("div", "fields", optionFields({}, false), labelField(currentRoute().query.getAll("label")));
  const words = { title: "New job", action: "Analyze", route: "jobs" };
  openSubmission(words, picker, [picker.elements, fields], (values) => ({
    ...readOptions(values),
    label: labelsOf({ labels: readLabels(values) }),
  }));
}

/**
 * A job lists only its first files, and the one that it failed on may come later.
 * @param {Api.Job} job
 */
function filesOf({ files, file_count: count, error }) {
  const name = error?.file;
  const isUnlisted = name && count > files.length && !files.some((file) => name.startsWith(file.name));
  const listed = files.map((file, place) => ({ ...file, place }));
  return isUnlisted ? [{ name }, ...listed] : listed;
}

/**
 * @param {Api.Job} job
 * @param {Partial<Api.Options>} changes
 */
export function openRerun(job, changes = {}) {
  const picker = filePicker(filesOf(job));
  const about = h("p", "muted", "Makes a trial, which no build uses unless it is accepted. This job stays as it is.");
  const fields = h(
    "div",
    "fields",
    optionFields({ ...job.options, ...changes }, isRecording(job)),
    labelField(labelsOf(job)),
  );
  const words = { title: "Rerun the job", action: "Rerun", route: `jobs/${job.id}/rerun` };
  // It is most often a file that makes a job fail.
  const body = job.error ? [about, picker.elements, fields] : [about, fields, picker.elements];
  openSubmission(words, picker, body, (values) => {
    const labels = readLabels(values);
    return {
      ...readOptions(values),
      label: labelsOf({ labels }),
      without_label: Object.keys(job.labels).filter((key) => !Object.hasOwn(labels, key)),
    };
  });
}
