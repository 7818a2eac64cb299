// A Bokeh figure on two of our scales, in the page's colours.
import { element } from "./dom.js";
import { addControls } from "./controls.js";

const LABEL_HEIGHT = 22; // the least distance between the labels of a vertical axis, in pixels
const TIME_LABEL_HEIGHT = 44;
const PRINTED_WIDTH = 680;
const FONT = "system-ui, sans-serif";

// Runs `apply` with a function from a CSS variable to its colour, now and whenever light and dark change places.
function themed(apply) {
  const run = () => apply((name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", run);
  run();
}

export class Chart {
  #width = innerWidth; // kept, since to measure it in each frame would lay out the whole page

  // `describe(x, y)` gives the text for a point, and `choose(x, y)` acts on a click there.
  // `zooms` is "x", "xy" or "". With `hatched`, whatever is left undrawn shows as not measured.
  constructor(parent, { name, x, y, height, describe, choose, zooms = "x", hatched = false, margin = 64 }) {
    Object.assign(this, { name, x, y, describe, choose, zooms });
    this.figure = Bokeh.Plotting.figure({
      x_range: x.linkedRange(),
      y_range: y.linkedRange(),
      height,
      sizing_mode: "stretch_width",
      tools: [],
      toolbar_location: null,
      context_menu: null,
      background_fill_color: null,
      border_fill_color: null,
      min_border_left: margin,
      min_border_right: 16,
      min_border_top: 14,
      lod_threshold: null,
    });
    this.#label(this.figure.below[0], () => x.ticks((x.span * x.labelWidth) / Math.max(this.#width - margin - 16, 1)));
    const labelHeight = y.clock ? TIME_LABEL_HEIGHT : LABEL_HEIGHT;
    this.#label(this.figure.left[0], () => y.ticks((y.span * labelHeight) / (this.figure.height - 32)));
    this.#dress(hatched);

    this.plot = element("div", { className: "plot", tabIndex: 0, role: "application", ariaLabel: name });
    this.element = element("div", { className: "chart" }, this.plot);
    parent.append(this.element);
    new ResizeObserver(([{ contentRect }]) => (this.#width = contentRect.width || this.#width)).observe(this.plot);
    this.shown = Bokeh.Plotting.show(this.figure, this.plot).then((view) => {
      view.canvas_view.events_el.tabIndex = -1; // or each chart would be two stops of Tab
      this.view = view;
    });
    addControls(this);
    if (hatched) this.#hatch();
    // A figure cannot be drawn again in time for the printer, so it is scaled to the paper.
    addEventListener("beforeprint", () => {
      this.plot.style.setProperty("--screen-width", `${this.figure.outer_width}px`);
      this.plot.style.setProperty("--print-zoom", Math.min(1, PRINTED_WIDTH / this.figure.outer_width));
    });
  }

  // Labels go through a formatter, since Bokeh would read TeX in the names given as overrides.
  #label(axis, ticks) {
    let labels = new Map();
    axis.ticker = new Bokeh.FixedTicker();
    axis.ticker.get_ticks = () => {
      labels = new Map(ticks());
      return { major: [...labels.keys()], minor: [] };
    };
    axis.formatter = new Bokeh.BasicTickFormatter();
    axis.formatter.doFormat = (positions) => positions.map((position) => labels.get(position) ?? "");
    axis.setv({ major_label_text_font: FONT, major_label_text_font_size: "11px", major_tick_in: 0, major_tick_out: 3 });
    axis.setv({ major_label_policy: new Bokeh.NoOverlap(), axis_line_color: null });
  }

  #dress(hatched) {
    const { figure } = this;
    const [xGrid, yGrid] = figure.center;
    xGrid.visible = false;
    yGrid.visible = !hatched;
    themed((colour) => {
      figure.outline_line_color = hatched ? null : colour("--line"); // it would cover a sliver at either end
      yGrid.grid_line_color = colour("--line");
      for (const axis of [figure.below[0], figure.left[0]]) {
        axis.setv({ major_label_text_color: colour("--soft"), major_tick_line_color: colour("--hatch") });
      }
    });
  }

  // Behind the canvas, so that a zoom need not draw it again.
  #hatch() {
    const ground = element("div", { className: "hatching" });
    this.plot.prepend(ground);
    this.whenMoved(() => {
      const { left, top, width, height } = this.frame;
      ground.style.cssText = `left: ${left + 1}px; top: ${top + 1}px; width: ${width - 1}px; height: ${height - 1}px`;
    });
  }

  // Adds a kind of glyph, such as "line" or "quad", and returns a function that sets its data: a list for each of
  // `fields`, in that order. A style whose value starts with "--" is a colour of the page.
  // Even an empty layer costs time in each frame, so it is added only once it has data.
  layer(glyph, fields, style = {}) {
    let source;
    return (...lists) => {
      const data = Object.fromEntries(fields.map((field, k) => [field, lists[k]]));
      if (source) source.data = data;
      else if (lists[0].length) this.#addGlyph(glyph, fields, style, (source = new Bokeh.ColumnDataSource({ data })));
    };
  }

  #addGlyph(glyph, fields, style, source) {
    const colours = Object.entries(style).filter(([, value]) => String(value).startsWith("--"));
    const plain = { ...style, ...Object.fromEntries(colours.map(([property]) => [property, null])) };
    const columns = Object.fromEntries(fields.map((field) => [field, { field }]));
    const renderer = this.figure[glyph]({ ...columns, ...plain, source });
    themed((colour) => colours.forEach(([property, name]) => (renderer.glyph[property] = colour(name))));
  }

  // A layer of rectangles, each given as [left, right, bottom, top].
  boxes(style) {
    const draw = this.layer("quad", ["left", "right", "bottom", "top"], style);
    return (boxes) => draw(...[0, 1, 2, 3].map((side) => boxes.map((box) => box[side])));
  }

  // Calls `draw` once the chart is shown, and after each zoom, pan or change of size.
  // It returns a function that asks for another call.
  whenMoved(draw) {
    let isDue = false;
    const ask = () => {
      if (isDue) return;
      isDue = true;
      queueMicrotask(() => {
        isDue = false;
        if (this.view) draw();
      });
    };
    const { inner_width, inner_height } = this.figure.properties;
    for (const changing of [this.x.range, this.y.range, inner_width, inner_height]) changing.change.connect(ask);
    this.shown.then(ask);
    return ask;
  }

  // The plotting area, in pixels from the figure's corner.
  get frame() {
    return this.view?.frame.bbox ?? { left: 0, top: 0, width: 0, height: 0 };
  }
}
