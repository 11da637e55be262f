// The map is one canvas, because a page with an element for each of 80,000 GPUs would not stay quick.

import { colour, Drawing } from "./dom.js";

/**
 * @typedef {object} Tile
 * @property {string} name
 * @property {string} percent Empty if the host lacks the resource.
 * @property {string} condition
 * @property {string} shades A letter for each cell.
 */

// Tiles shrink, between these sizes in pixels, until all of them fit the height.
const fit = { largest: 48, smallest: 7, height: 400 };
const hint = "Point at a host, or use the arrow keys. Click or press Enter to open it.";

class FleetMap extends Drawing {
  static observedAttributes = ["data-hosts"];

  #canvas = Object.assign(document.createElement("canvas"), { tabIndex: 0, role: "application", ariaLabel: `Map of hosts. ${hint}` });
  #cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
  #readout = Object.assign(document.createElement("p"), { role: "status", textContent: hint });
  /** @type {Tile[]} */
  #tiles = [];
  #pitch = 1;
  #across = 1;
  /** The index of the tile that is pointed at, or -1. */
  #at = -1;

  constructor() {
    super();
    const canvas = this.#canvas;
    canvas.addEventListener("pointermove", (event) => this.#point(this.#under(event)));
    canvas.addEventListener("pointerleave", () => canvas.matches(":focus") || this.#point(-1));
    canvas.addEventListener("focus", () => this.#point(Math.max(this.#at, 0)));
    canvas.addEventListener("blur", () => this.#point(-1));
    canvas.addEventListener("click", (event) => this.#open(this.#under(event)));
    canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @override */
  draw() {
    if (!this.#canvas.parentNode) this.append(this.#canvas, this.#cursor, this.#readout);
    const pointed = this.#tiles[this.#at]?.name;
    this.#tiles = (this.dataset.hosts ?? "").split("\n").slice(0, -1).map((line) => {
      const [name = "", percent = "", condition = "", shades = ""] = line.split("/");
      return { name, percent, condition, shades };
    });
    this.#paint();
    this.#point(this.#tiles.findIndex((tile) => tile.name === pointed));
  }

  /** @returns {number} the height */
  #layOut() {
    for (this.#pitch = fit.largest; ; this.#pitch--) {
      this.#across = Math.max(1, Math.floor(this.clientWidth / this.#pitch));
      const rows = Math.ceil(this.#tiles.length / this.#across);
      if (rows * this.#pitch > fit.height && this.#pitch > fit.smallest) continue;
      this.#pitch = Math.max(1, Math.floor(this.clientWidth / this.#across));
      return rows * this.#pitch;
    }
  }

  #paint() {
    const canvas = this.#canvas;
    const height = this.#layOut();
    // Every edge is on a whole pixel, so a denser screen needs no larger canvas.
    canvas.width = this.clientWidth;
    canvas.height = height;
    const pen = canvas.getContext("2d");
    if (!pen) return;
    const colours = Object.fromEntries([..."012345cxn"].map((shade) => [shade, colour(`shade-${shade}`)]));
    const seam = this.#pitch >= 24 ? 1 : 0;
    let inked = "";
    this.#tiles.forEach(({ shades }, index) => {
      const { x, y, size } = this.#box(index);
      const rows = Math.floor(Math.sqrt(shades.length));
      const across = Math.ceil(shades.length / rows);
      /** @type {(step: number, of: number) => number} */
      const edge = (step, of) => Math.round(((size + seam) * step) / of);
      for (let cell = 0; cell < shades.length; cell++) {
        const shade = shades.charAt(cell);
        if (shade !== inked) pen.fillStyle = colours[(inked = shade)] ?? "";
        const [column, row] = [cell % across, Math.floor(cell / across)];
        const [left, top] = [edge(column, across), edge(row, rows)];
        pen.fillRect(x + left, y + top, edge(column + 1, across) - left - seam, edge(row + 1, rows) - top - seam);
      }
    });
  }

  /**
   * @param {number} index
   * @returns {{x: number, y: number, size: number}}
   */
  #box(index) {
    const pitch = this.#pitch;
    return { x: (index % this.#across) * pitch, y: Math.floor(index / this.#across) * pitch, size: pitch - Math.max(1, Math.floor(pitch / 7)) };
  }

  /**
   * @param {MouseEvent} event
   * @returns {number}
   */
  #under({ offsetX, offsetY }) {
    const column = Math.floor(offsetX / this.#pitch);
    return column < this.#across ? Math.floor(offsetY / this.#pitch) * this.#across + column : -1;
  }

  /** @param {number} index */
  #point(index) {
    const tile = this.#tiles[index];
    this.#at = tile ? index : -1;
    this.#cursor.hidden = !tile;
    const text = tile ? `${tile.name}: ${tile.percent ? `${tile.percent}% allocated` : "lacks this resource"}${tile.condition && `, ${tile.condition}`}` : hint;
    // A screen reader would repeat a text that is set again.
    if (this.#readout.textContent !== text) this.#readout.textContent = text;
    const { x, y, size } = this.#box(index);
    Object.assign(this.#cursor.style, { left: `${x}px`, top: `${y}px`, width: `${size}px`, height: `${size}px` });
  }

  /** @param {number} index */
  #open(index) {
    const tile = this.#tiles[index];
    if (tile) location.hash = `#/host?name=${encodeURIComponent(tile.name)}`;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "Enter") return this.#open(this.#at);
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#across, ArrowDown: this.#across, Home: -Infinity, End: Infinity };
    const move = moves[event.key];
    if (move === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#point(Math.min(Math.max(this.#at + move, 0), this.#tiles.length - 1));
    this.#cursor.scrollIntoView({ block: "nearest" });
  }
}

customElements.define("fleet-map", FleetMap);
