// A share of the ceiling can be over 100%, which needs a word wherever one is shown.

import { h } from "../lib/dom.js";

/** @param {Pick<Api.Gain, "hinted_bytes" | "ceiling_bytes">[]} gains */
export const overCeilingNote = (gains) =>
  gains.some((gain) => gain.hinted_bytes > gain.ceiling_bytes) &&
  h(
    "p",
    "footnote",
    "The ceiling is the most that can be hinted with no byte wrongly cold. A plan passes 100% of it by also hinting ",
    "chains that have busy memory, as min_cold_percent below 100 allows.",
  );
