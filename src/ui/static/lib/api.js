// Calls the API. Its URLs are relative, so a proxy may serve everything under a prefix.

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

const unreachable = () =>
  new ApiError({ code: "unreachable", cause: "the server does not answer", remedy: "check that it is running" });

/** @param {Response} response */
async function refusal(response) {
  if (response.headers.get("content-type")?.includes("problem+json")) return new ApiError(await response.json());
  const cause = `the answer has status ${response.status}`;
  return new ApiError({ code: "proxy", cause, remedy: "check the proxy in front of the server" });
}

/** @returns {Record<string, string>} */
const credentials = () => (token() ? { authorization: `Bearer ${token()}` } : {});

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
export const get = async (path, query, signal) => (await request("GET", apiUrl(path, query), signal)).json();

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
 * Submits a job. `fetch` cannot tell how far an upload has got.
 * @param {File[]} files
 * @param {Query} query
 * @param {(share: number) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<Api.Job>}
 */
export function submit(files, query, onProgress, signal) {
  const [body, upload] = [new FormData(), new XMLHttpRequest()];
  files.forEach((file) => body.append("file", file));
  upload.open("POST", apiUrl("jobs", query));
  Object.entries(credentials()).forEach((header) => upload.setRequestHeader(...header));
  upload.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  signal.addEventListener("abort", () => upload.abort());
  return new Promise((resolve, reject) => {
    upload.onerror = () => reject(unreachable());
    upload.onabort = () => reject(signal.reason);
    upload.onload = () => {
      const headers = { "content-type": upload.getResponseHeader("content-type") ?? "" };
      const response = new Response(upload.responseText, { status: upload.status, headers });
      if (response.ok) resolve(response.json());
      else refusal(response).then(reject, reject);
    };
    upload.send(body);
  });
}

/**
 * Calls `step` until it returns null, after each pause that it returns. It goes on while the server is away.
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
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError && ["unreachable", "proxy"].includes(error.fault.code))) return onError(error);
      pause = 3000;
    }
  }
}
