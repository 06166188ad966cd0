// Calls the API. Its URLs are relative, so a proxy may serve everything under a prefix.

import { forBrowser } from "./faults.js";
import { withQuery } from "./route.js";

const TOKEN = "coldcall.token";

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/**
 * @param {string} value
 * @param {boolean} lasting Whether it outlives the tab.
 */
export function keepToken(value, lasting) {
  forgetToken();
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, value);
}

export class ApiError extends Error {
  /** @param {Api.Fault} fault */
  constructor(fault) {
    super(fault.cause);
    this.fault = fault;
  }
}

export const unreachable = () =>
  new ApiError({ code: "unreachable", cause: "the server does not answer", remedy: "check that it is running" });

/**
 * Whether the same request may well succeed in a moment.
 * @param {unknown} error
 */
export const isPassing = (error) =>
  error instanceof ApiError && ["unreachable", "proxy", "unavailable", "draining"].includes(error.fault.code);

/** In milliseconds. */
export const RETRY_PAUSE = 2000;

/** @param {Response} response */
export async function refusal(response) {
  if (response.status === 401) dispatchEvent(new Event("tokenrefused"));
  const isProblem = response.headers.get("content-type")?.includes("problem+json");
  if (isProblem) return new ApiError(forBrowser(await response.json()));
  const cause = `the answer has status ${response.status}`;
  return new ApiError({ code: "proxy", cause, remedy: "check the proxy in front of the server" });
}

/** @returns {Record<string, string>} */
export const credentials = () => (token() ? { authorization: `Bearer ${token()}` } : {});

/**
 * @param {string} path
 * @param {Query} query
 */
export const apiUrl = (path, query = {}) => withQuery(`v1/${path}`, query);

/**
 * @param {string} method
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function request(method, url, signal) {
  const response = await fetch(url, { method, signal, headers: credentials() }).catch((error) => {
    throw signal?.aborted ? error : unreachable();
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

/**
 * @template Answer
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function get(path, query, signal) {
  const response = await request("GET", apiUrl(path, query), signal);
  return response.json().catch((error) => {
    throw signal.aborted ? error : unreachable();
  });
}

/**
 * One of the results of the job that is being visited.
 * @template Answer
 * @param {JobVisit} visit
 * @param {string} name
 * @param {Query} query
 * @returns {Promise<Answer>}
 */
export const result = ({ job, signal }, name, query = {}) => get(`jobs/${job.id}/${name}`, query, signal);

/**
 * Calls `step` until it returns null, after each pause that it returns. It goes on while the server is away,
 * and the page says so.
 * @param {AbortSignal} signal
 * @param {number} firstPause In milliseconds.
 * @param {() => Promise<number | null>} step
 * @param {(error: unknown) => void} onError
 */
export async function poll(signal, firstPause, step, onError) {
  /** @type {number | null} */
  let pause = firstPause;
  while (pause !== null) {
    await new Promise((resolve) => setTimeout(resolve, pause ?? 0));
    if (signal.aborted) return;
    if (document.hidden) continue;
    try {
      pause = await step();
      document.body.classList.remove("offline");
    } catch (error) {
      if (signal.aborted) return;
      if (!isPassing(error)) return onError(error);
      document.body.classList.add("offline");
      pause = RETRY_PAUSE;
    }
  }
}
