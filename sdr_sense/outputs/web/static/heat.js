// A grid as a heat map. Where cells share a pixel the greatest is drawn, so that no short or narrow signal is lost.
import { legendKey } from "./dom.js";
import { clamp } from "./format.js";
import { UNKNOWN, greatestOf } from "./grid.js";

const { ndarray } = Bokeh.require("core/util/ndarray");
const SHADES = 256;
const LEAST_PAUSE_MS = 120; // between two images

class Palette {
  constructor(...stops) {
    this.gradient = `linear-gradient(90deg, ${stops})`;
    const context = new OffscreenCanvas(SHADES, 1).getContext("2d");
    context.fillStyle = context.createLinearGradient(0, 0, SHADES, 0);
    stops.forEach((stop, k) => context.fillStyle.addColorStop(k / (stops.length - 1), stop));
    context.fillRect(0, 0, SHADES, 1);
    this.pixels = new Uint32Array(context.getImageData(0, 0, SHADES, 1).data.buffer);
  }

  // A function from a value to its pixel.
  between(low, high) {
    return (value) => this.pixels[clamp(Math.floor((SHADES * (value - low)) / (high - low)), 0, SHADES - 1)];
  }
}

export const LEVEL_PALETTE = new Palette("#18224f", "#2a5f9a", "#2f97a3", "#6cc592", "#dcdc6c", "#fff3c4");
export const CHANGE_PALETTE = new Palette("#3566b0", "#8fb2dc", "#dcdcd8", "#e8b27a", "#c9532a");
const BUSY_PALETTE = new Palette("#7fc4b8", "#e6cf72", "#e3964c", "#c2482a");
const UNKNOWN_PIXEL = new Palette("#8d80c4", "#8d80c4").pixels[0];
const busyPixel = BUSY_PALETTE.between(0, 100);

export const occupancyPixel = (percent) => (percent === UNKNOWN ? UNKNOWN_PIXEL : busyPixel(percent));
export const occupancyKeys = (unknown = "Unknown", blank = "Not measured") => [
  legendKey("0 to 100% busy", BUSY_PALETTE.gradient, "scale"),
  legendKey(unknown, "var(--unknown)"),
  legendKey(blank, "none", "blank"),
];

export function occupancyText(percent) {
  if (percent === UNKNOWN) return "unknown";
  return Number.isNaN(percent) ? "not measured" : `${+percent.toFixed(1)}% busy`;
}

export class HeatMap {
  drawnAt = -LEAST_PAUSE_MS;

  // The grid's rows lie along the chart's axis `rowAxis`, "x" or "y".
  constructor(chart, rowAxis) {
    Object.assign(this, { chart, rowAxis });
    this.setImage = chart.layer("image_rgba", ["image", "x", "y", "dw", "dh"], { level: "image" });
    this.redraw = chart.whenMoved(() => this.#drawSoon());
  }

  // Bokeh stretches the last image during a zoom. While that fills the view, a new one waits for the zoom to rest.
  #drawSoon() {
    const { plot, x, y } = this.chart;
    const [left, right, bottom, top] = this.drawnArea ?? [];
    const isCovered = left <= x.start && x.end <= right && bottom <= y.start && y.end <= top;
    const draw = () => {
      this.#draw();
      [plot.ariaBusy, this.drawnAt] = [null, performance.now()];
    };
    plot.ariaBusy = "true";
    clearTimeout(this.timer);
    this.timer = setTimeout(draw, LEAST_PAUSE_MS - (isCovered ? 0 : performance.now() - this.drawnAt));
  }

  show(grid, pixelOf) {
    Object.assign(this, { grid, pixelOf, drawnArea: null });
    this.redraw();
    this.chart.reread();
  }

  // The scale of the rows and that of the columns, each with the number of its pixels.
  get #axes() {
    const { x, y, frame } = this.chart;
    const density = Math.min(devicePixelRatio, 1); // an image with more pixels than the screen would lose some
    const axes = [
      [x, Math.floor(frame.width * density)],
      [y, Math.floor(frame.height * density)],
    ];
    return this.rowAxis === "x" ? axes : axes.reverse();
  }

  #columnsIn(from, to) {
    return [Math.floor(from + 1e-6), Math.min(Math.ceil(to - 1e-6), this.grid.columns)];
  }

  // What the pixel at this point shows: its value in `grid`, and the column that has it.
  read(x, y, grid = this.grid) {
    const pixelAround = ([scale, count], position) => {
      const pixel = Math.floor(((position - scale.start) / scale.span) * count);
      return [scale.at(pixel / count), scale.at((pixel + 1) / count)];
    };
    const [along, across] = this.rowAxis === "x" ? [x, y] : [y, x];
    const [rowAxis, columnAxis] = this.#axes;
    const values = grid.greatest(...grid.rowsIn(...pixelAround(rowAxis, along)));
    const [first, end] = this.#columnsIn(...pixelAround(columnAxis, across));
    const value = greatestOf(values, first, end);
    return { value, column: Math.max(first, values.indexOf(value, first)) };
  }

  #draw() {
    const { chart, grid, pixelOf } = this;
    const [[rowScale, along], [columnScale, across]] = this.#axes;
    if (!grid || !(along > 0 && across > 0)) return;
    const edges = (scale, pixel, count) => [scale.at(pixel / count), scale.at((pixel + 1) / count)];
    const columns = Array.from({ length: across }, (_, k) => this.#columnsIn(...edges(columnScale, k, across)));
    const [pixels, line] = [new Uint32Array(along * across), new Uint32Array(across)];
    let drawn = "";
    for (let step = 0; step < along; step++) {
      const rows = grid.rowsIn(...edges(rowScale, step, along));
      if (String(rows) !== drawn) {
        drawn = String(rows);
        const values = grid.greatest(...rows);
        for (let k = 0; k < across; k++) {
          const value = greatestOf(values, columns[k][0], columns[k][1]);
          line[k] = Number.isNaN(value) ? 0 : pixelOf(value);
        }
      }
      if (this.rowAxis === "y") pixels.set(line, step * across);
      else for (let k = 0; k < across; k++) pixels[k * along + step] = line[k];
    }
    const shape = this.rowAxis === "y" ? [along, across] : [across, along];
    const image = ndarray(pixels.buffer, { dtype: "uint32", shape });
    this.drawnArea = [chart.x.start, chart.x.end, chart.y.start, chart.y.end];
    this.setImage([image], [chart.x.start], [chart.y.start], [chart.x.span], [chart.y.span]);
  }
}
