// What a job is called.

const COMPRESSION = /\.(gz|xz|zst|tar|tgz)(?=\.|$)/g;
/** File names that a profile may have, the surest first. The runtime ends a raw profile's name with a process id. */
const PROFILE_NAMES = [
  /\.((mem)?prof(raw|data)|ctxprof(raw|data)?|raw)(\.\d+)?$/,
  /(?<!decisions)\.ya?ml$/,
  /\.\d{3,}$/,
  /(?<!decisions|^coldcall-link)\.json$/,
  /prof/,
];

/**
 * Less for a name that is more surely a profile's.
 * @param {{ name: string }} file
 */
function doubt({ name }) {
  const plain = name.toLowerCase().replace(COMPRESSION, "");
  const place = PROFILE_NAMES.findIndex((pattern) => pattern.test(plain));
  return place < 0 ? PROFILE_NAMES.length : place;
}

/**
 * @template {{ name: string }} Named
 * @param {Named[]} files
 */
export const likeliestProfile = (files) => files.toSorted((a, b) => doubt(a) - doubt(b))[0];

/**
 * Ids begin with the time, so it is their ends that differ.
 * @param {{ id: string }} job
 */
export const shortId = (job) => job.id.slice(-8);

/**
 * A job goes by its profile's name, or by its target's if it borrows the profile.
 * @param {Api.Job} job
 */
export function jobName(job) {
  const { target } = job.options;
  if (job.profile_job && target) return target;
  return likeliestProfile(job.files.filter((file) => file.name !== target))?.name ?? target ?? shortId(job);
}
