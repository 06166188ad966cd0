// A job's name and id, as the first cell of a row.

import { h } from "../lib/dom.js";
import { jobName, shortId } from "../lib/names.js";

/**
 * @param {Api.Job} job
 * @param {string} href
 * @param {{ id?: string, note?: string }} more
 */
export const jobCell = (job, href, { id, note } = {}) =>
  h(
    "a",
    { class: "job", id, href },
    h("b", "clipped", jobName(job)),
    h("small", {}, h("code", {}, shortId(job)), note && ` · ${note}`),
  );
