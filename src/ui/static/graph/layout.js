// Asks a worker where each node goes, and where each edge passes through the layers between its ends.

/** @typedef {{ nodes: { id: string, width: number, height: number }[], edges: Api.GraphEdge[] }} Sketch */
/** @typedef {{ width: number, height: number, centres: Point[], passes: Point[][] }} Layout */

// The content security policy lets scripts be named through this one policy, which names one script.
const rules = { createScriptURL: () => new URL("layout-worker.js", import.meta.url).href };
const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("layout", rules);

/**
 * The worker starts at once, so that it loads while the graph does, and ends with the visit.
 * @param {AbortSignal} signal
 * @returns {(sketch: Sketch) => Promise<Layout>} To be called once.
 */
export function startLayout(signal) {
  signal.throwIfAborted();
  const worker = new Worker(policy.createScriptURL(""), { type: "module" });
  signal.addEventListener("abort", () => worker.terminate());
  /** @type {Promise<Layout>} */
  const answer = new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    worker.onmessage = (event) => resolve(event.data);
    worker.onerror = (event) => reject(new Error(event.message ?? "the layout worker did not load"));
  });
  // Nobody waits for it if there is nothing to draw.
  answer.catch(() => {});
  return (sketch) => {
    worker.postMessage(sketch);
    return answer;
  };
}
