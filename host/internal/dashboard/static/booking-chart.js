import { colour, Drawing } from "./dom.js";

/**
 * @typedef {object} Series
 * @property {string} unit
 * @property {number} from In seconds since 1970.
 * @property {number} step In seconds.
 * @property {number[]} booked The peak of each step.
 * @property {number | null} capacity Null if unlimited.
 */

const day = 24 * 60 * 60;

/** Draws what is booked of a resource over time, under the pool's capacity. */
class BookingChart extends Drawing {
  static observedAttributes = ["data-series"];

  /** @type {uPlot | undefined} */
  #plot;
  /** All that the plot cannot change in place. */
  #form = "";

  /** @override */
  draw() {
    /** @type {Series} */
    const { unit, from, step, booked, capacity } = JSON.parse(this.dataset.series ?? "");
    /** @type {uPlot.AlignedData} */
    const data = [booked.map((_, i) => from + i * step), booked, booked.map(() => capacity)];
    const form = [unit, this.clientWidth, colour("accent")].join();
    if (this.#plot && form === this.#form) return this.#plot.setData(data);
    this.#plot?.destroy();
    this.#form = form;
    this.#plot = new uPlot(options(unit, this.clientWidth), data, this);
  }

  /** @override */
  disconnectedCallback() {
    super.disconnectedCallback();
    this.#plot?.destroy();
    this.#plot = undefined;
  }
}

/**
 * @param {string} unit
 * @param {number} width
 * @returns {uPlot.Options}
 */
function options(unit, width) {
  const axis = { stroke: colour("muted"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  /** @type {uPlot.Series.Value} */
  const value = (_, amount) => (amount === null ? "–" : `${amount.toLocaleString("en")} ${unit}`);
  return {
    width,
    height: 240,
    padding: [10, 16, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_, __, most) => [0, most * 1.05 || 1] } },
    axes: [
      { ...axis, size: 30, space: 70, values: [[day, "{MMM} {D}"], [1, "{HH}:{mm}"]] },
      { ...axis, size: 44, values: (_, amounts) => amounts.map(compact.format) },
    ],
    series: [
      { label: "Time", value: "{MMM} {D} {HH}:{mm}" },
      { label: "Booked", value, width: 2, stroke: colour("accent"), fill: colour("shade-1"), paths: uPlot.paths.stepped?.({ align: 1 }) },
      { label: "Capacity", value, stroke: colour("muted"), dash: [6, 4] },
    ],
  };
}

customElements.define("booking-chart", BookingChart);
