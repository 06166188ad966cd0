// Panning and zooming, by pointer and by key.

import { h, svg } from "../lib/dom.js";
import { remember } from "../lib/route.js";
import { button } from "../parts/widgets.js";

const [SMALLEST, LEGIBLE, LARGEST_FIT, LARGEST] = [0.03, 0.6, 1.15, 3];
const [ZOOM_STEP, PAN_STEP, DRAG_START] = [1.3, 80, 4];
/** Browsers limit how often the URL may change. In milliseconds. */
const REMEMBER_PAUSE = 100;

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  /** Whether the user has panned or zoomed. If not, each graph starts where it is best read. */
  isMoved = false;
  isPausing = false;

  /**
   * @param {SVGGElement} scene
   * @param {{ width: number, height: number }} extent
   */
  constructor(scene, extent) {
    this.scene = scene;
    this.extent = extent;
    this.canvas = svg("svg", { id: "canvas", tabindex: 0, role: "group", "aria-label": "Context graph" }, scene);
    const zoom = h(
      "div",
      "choice zoom",
      button("−", () => this.zoom(1 / ZOOM_STEP), { "data-key": "-", "aria-label": "Zoom out" }),
      button("+", () => this.zoom(ZOOM_STEP), { "data-key": "+", "aria-label": "Zoom in" }),
      button("Fit", () => this.fit(), { "data-key": "f" }),
    );
    this.element = h("div", "viewport", this.canvas, zoom);
    this.listen();
  }

  listen() {
    const { canvas } = this;
    canvas.onwheel = (event) => {
      event.preventDefault();
      const { left, top } = canvas.getBoundingClientRect();
      // A pinch on a touchpad comes as small steps with the control key.
      this.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.0015)), {
        x: event.clientX - left,
        y: event.clientY - top,
      });
    };
    canvas.onpointerdown = (down) => {
      const [x, y] = [this.x, this.y];
      canvas.onpointermove = (move) => {
        const [across, along] = [move.clientX - down.clientX, move.clientY - down.clientY];
        if (move.buttons !== 1) return void (canvas.onpointermove = null);
        // Capturing sends the click to the canvas, so a drag that began on a node does not select it.
        if (Math.hypot(across, along) > DRAG_START) canvas.setPointerCapture(move.pointerId);
        if (canvas.hasPointerCapture(move.pointerId)) this.move(x + across, y + along, this.scale);
      };
    };
    canvas.onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return;
      event.preventDefault();
      this.move(this.x + PAN_STEP * arrow[0], this.y + PAN_STEP * arrow[1], this.scale);
    };
  }

  get middle() {
    return { x: this.element.clientWidth / 2, y: this.element.clientHeight / 2 };
  }

  get fittingScale() {
    return Math.min(LARGEST_FIT, (2 * this.middle.x) / this.extent.width, (2 * this.middle.y) / this.extent.height);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   */
  place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
  }

  /**
   * As `place`, by the user's wish.
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   */
  move(x, y, scale) {
    this.place(x, y, scale);
    this.isMoved = true;
    if (this.isPausing) return;
    this.isPausing = true;
    this.rememberView();
    setTimeout(() => {
      this.isPausing = false;
      this.rememberView();
    }, REMEMBER_PAUSE);
  }

  /** The scale, and the middle as shares of the graph's extent, which mean much the same at another stage. */
  rememberView() {
    if (!this.element.isConnected || this.element.closest("[aria-busy]")) return;
    const across = (this.middle.x - this.x) / this.scale / this.extent.width;
    const down = (this.middle.y - this.y) / this.scale / this.extent.height;
    remember({ view: this.isMoved ? [this.scale, across, down].map((value) => value.toFixed(4)).join("_") : null });
  }

  /**
   * @param {number} factor
   * @param {Point} fixed The point of the canvas that stays where it is.
   */
  zoom(factor, fixed = this.middle) {
    const scale = Math.min(LARGEST, Math.max(SMALLEST, this.scale * factor));
    const ratio = scale / this.scale;
    this.move(fixed.x - (fixed.x - this.x) * ratio, fixed.y - (fixed.y - this.y) * ratio, scale);
  }

  /**
   * Brings a point as near the middle as it can be without wasting the canvas on what lies outside the graph.
   * @param {Point} point
   */
  centre(point, scale = Math.max(this.scale, LEGIBLE)) {
    const offset = (/** @type {number} */ at, /** @type {number} */ length, /** @type {number} */ middle) => {
      const spare = 2 * middle - length * scale;
      return spare >= 0 ? spare / 2 : Math.min(0, Math.max(spare, middle - at * scale));
    };
    this.place(
      offset(point.x, this.extent.width, this.middle.x),
      offset(point.y, this.extent.height, this.middle.y),
      scale,
    );
  }

  fit() {
    this.centre({ x: 0, y: 0 }, this.fittingScale);
    this.isMoved = false;
    this.rememberView();
  }

  /**
   * Once the canvas is on the page, shows the URL's `view`. Without one it shows the whole graph if that can be read,
   * or else what is round `point`.
   * @param {Point} point
   * @param {string | null} view
   */
  startAt(point, view) {
    const [scale = NaN, across = NaN, down = NaN] = (view ?? "").split("_").map(Number);
    this.isMoved = scale >= SMALLEST && scale <= LARGEST && Number.isFinite(across + down);
    const observer = new ResizeObserver(() => {
      observer.disconnect();
      if (!this.isMoved) return this.centre(point, this.fittingScale >= LEGIBLE ? this.fittingScale : 0.8);
      const { middle, extent } = this;
      this.place(middle.x - across * extent.width * scale, middle.y - down * extent.height * scale, scale);
    });
    observer.observe(this.element);
  }
}
