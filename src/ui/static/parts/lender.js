// The profile that a link borrowed, whose job may have been deleted since.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { likeliestProfile } from "../lib/names.js";
import { jobLink } from "../lib/route.js";
import { labelChips } from "./labels.js";

/** @param {JobVisit} visit */
export async function lenderLine({ job, signal }) {
  if (!job.profile_job) return null;
  /** @type {Api.JobPage} */
  const { jobs } = await get("jobs", { search: job.profile_job, link: "false" }, signal);
  const stored = jobs.find((other) => other.id === job.profile_job);
  const lender = stored ?? job.lender;
  return h(
    "p",
    "row lender",
    stored ? h("a", { href: jobLink(stored) }, "Its profile") : h("span", "muted", "Its profile, whose job is gone"),
    lender && [
      h("b", "clipped", likeliestProfile(lender.files)?.name),
      h("span", "muted", moment(lender.created_at)),
      labelChips(lender),
    ],
  );
}
