// What the present token allows, so that a reader learns it before filling anything in.

import { ApiError, get, token } from "./api.js";
import { forBrowser } from "./faults.js";

/** @type {{ token: string | null, refusal: Api.Fault | null } | null} */
let known = null;

/**
 * Asks once for each token. If the server is away, writing is left to fail by itself.
 * @param {AbortSignal} signal
 */
export async function learnAccess(signal) {
  if (known && known.token === token()) return;
  known = null;
  try {
    /** @type {{ may_write: boolean }} */
    const { may_write: mayWrite } = await get("access", {}, signal);
    const readOnly = forBrowser({ code: "read_only_token", cause: "this token may only read", remedy: "" });
    known = { token: token(), refusal: mayWrite ? null : readOnly };
  } catch (error) {
    if (error instanceof ApiError && error.fault.code === "unauthorized")
      known = { token: token(), refusal: error.fault };
  }
}

/** Why the server would refuse a change, if it is known that it would. */
export const writeRefusal = () => known?.refusal ?? null;
