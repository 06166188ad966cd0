// Numbers, times and names as people read them.

/**
 * In powers of 1000, as the command line prints it.
 * @param {number} bytes
 */
export function size(bytes) {
  let [amount, unit] = [bytes, "B"];
  for (const larger of ["kB", "MB", "GB", "TB", "PB", "EB"]) {
    if (amount >= 999.95) [amount, unit] = [amount / 1000, larger];
  }
  return unit === "B" ? `${Math.round(bytes)} B` : `${amount.toFixed(1)} ${unit}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export const share = (part, whole) => (whole > 0 ? part / whole : 0);

/**
 * Rounding never makes some look like none or all.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  if (whole === 0) return "–";
  const value = (100 * part) / whole;
  if (value > 0 && value < 0.1) return "<0.1%";
  if (value > 99.9 && value < 100) return ">99.9%";
  return `${value.toFixed(value === 0 || value === 100 ? 0 : 1)}%`;
}

const WHOLE = new Intl.NumberFormat("en-US");
const ROUGH = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {number | bigint} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const rough = (value) => ROUGH.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/**
 * @param {number} change
 * @param {(value: number) => string} format
 */
export const signed = (change, format) =>
  change === 0 ? "no change" : (change > 0 ? "+" : "−") + format(Math.abs(change));

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  milliseconds < 999.5 ? `${rough(milliseconds)} ms` : `${rough(milliseconds / 1000)} s`;

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
});

/** @param {string | number} time */
export const moment = (time) => MOMENT.format(new Date(time));

/**
 * Makes a clause of the API's into a sentence. One that begins with an option's name keeps its spelling.
 * @param {string} clause
 */
export const sentence = (clause) =>
  clause.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase()).replace(/\.?$/, ".");

/**
 * Drops a qualified name's outer scopes until it fits, since its end says most.
 * @param {string} name
 * @param {number} length
 */
export function unqualified(name, length) {
  const scopes = name.split("::");
  while (scopes.length > 1 && scopes.join("::").length > length) scopes.shift();
  return scopes.join("::");
}

/**
 * Keeps the end of a text.
 * @param {string} text
 * @param {number} length
 */
export function shorten(text, length) {
  const letters = [...text];
  return letters.length > length ? `…${letters.slice(1 - length).join("")}` : text;
}
