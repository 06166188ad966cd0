// The drawn graph as a file of its own, with the same layout, colours and marks.

import { svg } from "../lib/dom.js";

/** What the style sheets decide, and a file must carry along. */
const PROPERTIES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "opacity"];
const TEXT_PROPERTIES = ["font-family", "font-size", "font-weight", "text-anchor"];
/** Letters that XML cannot hold. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\ufffe\uffff]/gu;

/**
 * @param {SVGGElement} scene
 * @param {{ width: number, height: number }} extent
 */
export function pictureOf(scene, { width, height }) {
  const copy = /** @type {SVGGElement} */ (scene.cloneNode(true));
  copy.removeAttribute("transform");
  const copies = copy.querySelectorAll("*");
  scene.querySelectorAll("*").forEach((element, place) => {
    const style = getComputedStyle(element);
    const names = element instanceof SVGTextElement ? [...PROPERTIES, ...TEXT_PROPERTIES] : PROPERTIES;
    names.forEach((name) => copies[place]?.setAttribute(name, style.getPropertyValue(name)));
  });
  const fill = getComputedStyle(scene.closest(".card") ?? scene).backgroundColor;
  const picture = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("rect", { width, height, fill }),
  );
  picture.append(copy);
  const text = new XMLSerializer().serializeToString(picture).replace(UNPRINTABLE, "\ufffd");
  return new Blob([text], { type: "image/svg+xml" });
}
