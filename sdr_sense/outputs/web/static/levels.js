// The spectrum and the waterfall.
import { Chart } from "./chart.js";
import { checkbox, element, legend, legendKey } from "./dom.js";
import { isolated, mhz } from "./format.js";
import { greatestOf } from "./grid.js";
import { CHANGE_PALETTE, HeatMap, LEVEL_PALETTE } from "./heat.js";
import { EventMarks, RowMarks } from "./marks.js";
import { FrequencyScale, Scale, TimeScale } from "./scales.js";

const LEAST_CONTRAST_DB = 12; // or noise alone would look like signals
const LEAST_CHANGE_DB = 3;
const MOST_STEPS = 400;
const MOST_OUTLINES = 500;
const OUTLINE_COLOUR = "#f08ae6"; // it is in neither palette
const TRACES = { peak: ["Peak", "--busy"], mean: ["Mean", "--mean"], latest: ["Latest", "--plain"] };

const center_hz = (row) => (row.hz[0] + row.hz[1]) / 2;

export class Spectrum {
  rows = [];

  constructor(parent, { name, height, choose, margin }) {
    this.frequency = new FrequencyScale();
    this.chart = new Chart(parent, {
      name,
      height,
      margin,
      x: this.frequency,
      y: new Scale(" dB"),
      describe: (x) => this.#describe(x),
      choose: choose && ((x) => choose(this.rowAt(x))),
    });
    this.setShade = this.chart.layer("vstrip", ["x0", "x1"], { fill_color: "--mean", alpha: 0.12, line_color: null });
    this.lines = ["latest", "peak", "mean"].map((trace) => {
      const [label, colour] = TRACES[trace];
      const draw = this.chart.layer("line", ["x", "y"], { line_color: colour });
      return { trace, draw, key: legendKey(label, `var(${colour})`, "line") };
    });
    this.marks = new RowMarks(this.chart, (row) => this.frequency.positionOf(center_hz(row)));
    this.chart.element.append(legend(...this.lines.map(({ key }) => key), ...this.marks.keys));
  }

  // `rows` are the bands or signals, and `chosen` the one to shade.
  show(levels, rows, chosen) {
    Object.assign(this, { levels, rows });
    this.frequency.follow(levels);
    // Few columns are wide, and each is drawn as a step.
    const shares = levels.low_hz.length < MOST_STEPS ? [0, 1] : [0.5];
    const positions = levels.low_hz.flatMap((_, column) => shares.map((share) => column + share));
    for (const { trace, draw, key } of this.lines) {
      key.hidden = !levels[trace];
      const levels_db = [...(levels[trace] ?? [])].flatMap((level_db) => shares.map(() => level_db));
      draw(positions.slice(0, levels_db.length), levels_db);
    }
    const [low_db, high_db] = [Math.min(...levels.mean.filter(isFinite)), Math.max(...levels.peak.filter(isFinite))];
    if (isFinite(high_db - low_db))
      this.chart.y.fit(5 * Math.floor(low_db / 5 - 0.3), 5 * Math.ceil(high_db / 5 + 0.6));
    this.chart.y.reset();
    this.setShade(...[0, 1].map((edge) => (chosen ? [this.frequency.positionOf(chosen.hz[edge])] : [])));
    this.marks.show(rows);
    this.chart.reread();
  }

  // Of the bands or signals at this position, the one whose centre is nearest.
  rowAt(x) {
    const hz = this.frequency.hzAt(x);
    const holding = this.rows.filter((row) => row.hz[0] <= hz && hz <= row.hz[1]);
    return holding.sort((a, b) => Math.abs(center_hz(a) - hz) - Math.abs(center_hz(b) - hz))[0];
  }

  // A column's frequency, and the name of what lies there.
  place(column) {
    const row = this.rowAt(column + 0.5);
    const hz = Math.round(this.frequency.hzAt(column + 0.5) / 100) * 100;
    return `${mhz(hz)} MHz${row && !row.title ? ` (${isolated(row.cells[0])})` : ""}`;
  }

  #describe(x) {
    // The strongest of the columns that share this pixel.
    const half = this.frequency.span / this.chart.frame.width / 2;
    const [first, end] = [Math.max(0, Math.floor(x - half)), Math.floor(x + half) + 1];
    const column = Math.max(first, this.levels.peak.indexOf(greatestOf(this.levels.peak, first, end), first));
    const measured = Object.keys(TRACES).filter((trace) => Number.isFinite(this.levels[trace]?.[column]));
    const values = measured.map((trace) => `${trace} ${this.levels[trace][column].toFixed(1)}`).join(", ");
    return `${this.place(column)}: ${values ? `${values} ${this.levels.unit}` : "not checked"}`;
  }
}

export class LevelCharts {
  isFilled = true;
  isRelative = false;

  constructor(section, choose) {
    this.caption = section.appendChild(element("p", { className: "caption" }));
    this.spectrum = new Spectrum(section, { name: "Spectrum", height: 190, choose, margin: 72 });
    this.chart = new Chart(section, {
      name: "Waterfall",
      height: innerWidth < 760 ? 340 : 400,
      margin: 72,
      x: this.spectrum.frequency,
      y: new TimeScale(),
      zooms: "xy",
      hatched: true,
      describe: (x, t_s) => this.#describe(x, t_s),
      choose: (x) => choose(this.spectrum.rowAt(x)),
    });
    this.heat = new HeatMap(this.chart, "y");
    this.marks = new EventMarks(this.chart, "y");
    this.setOutlines = this.chart.boxes({ fill_color: null, line_color: OUTLINE_COLOUR });
    this.#addLegend();
  }

  #addLegend() {
    const limit = (ariaLabel) => element("input", { type: "number", ariaLabel, oninput: () => this.#paint() });
    this.limits = [limit("Level of the weakest colour, in dB"), limit("Level of the strongest colour, in dB")];
    this.outlineKey = legendKey("Transmission", OUTLINE_COLOUR, "line");
    this.colours = element("i", { className: "key scale" });
    const option = (label, name) =>
      checkbox(label, this[name], (checked) => {
        this[name] = checked;
        if (name === "isRelative") for (const input of this.limits) input.value = "";
        this.#paint();
      });
    this.chart.element.append(
      legend(
        ...this.marks.keys,
        this.outlineKey,
        legendKey("Not checked", "none", "blank"),
        option("Fill faintly between looks", "isFilled"),
        option("Relative to each frequency's mean", "isRelative"),
        element("span", {}, this.limits[0], this.colours, this.limits[1], "dB"),
      ),
    );
  }

  show({ period, items, events, chosen }) {
    const { levels } = period;
    this.caption.textContent = `${levels.measure}, in ${levels.unit}, by frequency in MHz. The latest is at the top.`;
    this.spectrum.show(levels, items, chosen);
    this.chart.y.follow(period, levels.start_s, period.now_s);
    this.marks.show(events, period);
    this.#outline(period.transmissions, items, chosen);
    if (this.levels === levels) return;
    this.levels = levels;
    this.#paint();
  }

  // A scan's transmissions: those of the chosen signal, or else all of them while they are few.
  #outline(transmissions, signals, chosen) {
    const boxes = (chosen ? [chosen] : signals).flatMap((signal) =>
      (transmissions[signal.key] ?? []).map(([start_s, length_s]) => {
        return [...signal.hz.map((hz) => this.spectrum.frequency.positionOf(hz)), start_s, start_s + length_s];
      }),
    );
    this.setOutlines(boxes.length <= MOST_OUTLINES ? boxes : []);
    this.outlineKey.hidden = !boxes.length || boxes.length > MOST_OUTLINES;
  }

  #paint() {
    const { levels, isRelative } = this;
    let grid = this.isFilled ? levels.filled : levels.grid;
    if (isRelative) grid = grid.map((value, cell) => value - levels.mean[cell % levels.mean.length]);
    const [low_db, high_db] = grid.quantiles(0.02, isRelative ? 0.98 : 0.999).map(Math.round);
    const change_db = Math.max(LEAST_CHANGE_DB, -low_db, high_db);
    const usual_db = isRelative ? [-change_db, change_db] : [low_db, Math.max(high_db, low_db + LEAST_CONTRAST_DB)];
    const limits_db = this.limits.map((input, end) => {
      input.placeholder = usual_db[end];
      return input.value === "" ? usual_db[end] : input.valueAsNumber;
    });
    const palette = isRelative ? CHANGE_PALETTE : LEVEL_PALETTE;
    this.colours.style.setProperty("--paint", palette.gradient);
    this.grid = grid;
    // A repeated look is drawn at half its strength, so that a short burst does not pass for a long one.
    const ground_db = isRelative ? 0 : limits_db[0];
    const faded = grid.map((value, cell) => (Number.isNaN(levels.grid.values[cell]) ? (value + ground_db) / 2 : value));
    this.heat.show(faded, palette.between(limits_db[0], Math.max(limits_db[1], limits_db[0] + 1)));
  }

  #describe(x, t_s) {
    const isHeld = Number.isNaN(this.heat.read(x, t_s, this.levels.grid).value);
    const { value, column } = this.heat.read(x, t_s, this.grid);
    const unit = this.isRelative ? "dB relative to its mean" : this.levels.unit;
    const level = Number.isNaN(value)
      ? "not checked"
      : `${value.toFixed(1)} ${unit}${isHeld ? " when last checked" : ""}`;
    const when = this.chart.y.clock.moment(t_s, this.chart.y.span / this.chart.frame.height);
    return `${this.spectrum.place(column)}, ${when}: ${level}. ${this.marks.textAt(t_s) ?? ""}`;
  }
}
