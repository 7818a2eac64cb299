// A chart's axes: their extent, their zoom and their labels. Charts that share a scale zoom together.
import { Clock, DAY_S, clamp, hourName, isolated, mhz } from "./format.js";
import { firstAbove } from "./grid.js";

const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const DAY_STEPS = [1, 2, 7, 14, 28, 91, 364];

// The least of 1, 2, 5, 10, 20... that is no less than `least`.
function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 5, 10].find((factor) => decade * factor >= least * (1 - 1e-9));
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step - 1e-9);
  return Array.from({ length: Math.max(0, Math.floor(to / step + 1e-9) - first + 1) }, (_, k) => (first + k) * step);
}

export class Scale {
  labelWidth = 48; // in pixels

  constructor(unit = "", narrowest = 1e-3) {
    Object.assign(this, { unit, low: 0, high: 1 });
    this.range = new Bokeh.Range1d({ start: 0, end: 1, min_interval: narrowest });
    addEventListener("unzoom", () => this.reset());
  }

  // A range for one chart, kept equal to this scale's. Bokeh lets no model belong to two figures that stand alone.
  linkedRange() {
    const own = new Bokeh.Range1d({ min_interval: this.range.min_interval });
    const follow = () => own.setv({ start: this.start, end: this.end, bounds: [this.low, this.high] });
    follow();
    this.range.change.connect(follow);
    own.change.connect(() => this.range.setv({ start: own.start, end: own.end }));
    return own;
  }

  get start() {
    return this.range.start;
  }
  get end() {
    return this.range.end;
  }
  get span() {
    return this.end - this.start;
  }
  get zoomed() {
    return this.span < 0.999 * (this.high - this.low);
  }

  at(share) {
    return this.start + share * this.span;
  }

  // Sets the whole extent. A zoom is kept.
  fit(low, high) {
    const [start, span] = this.zoomed ? [this.start, this.span] : [low, high - low];
    Object.assign(this, { low, high: Math.max(high, low + 1e-3) });
    this.range.bounds = [this.low, this.high];
    this.show(start, span);
  }

  show(start, span) {
    span = Math.min(Math.max(span, this.range.min_interval), this.high - this.low);
    start = clamp(start, this.low, this.high - span);
    this.range.setv({ start, end: start + span });
  }

  // The point at `share` of the axis stays where it is.
  zoom(factor, share) {
    const span = Math.max(this.span / factor, this.range.min_interval);
    this.show(this.at(share) - share * span, span);
  }

  pan(share) {
    this.show(this.at(share), this.span);
  }

  reset() {
    this.show(this.low, Infinity);
  }

  // Pairs of a position and its label, at least `apart` from each other.
  ticks(apart) {
    return multiples(roundStep(apart), this.start, this.end).map((value) => [
      value,
      `${+value.toFixed(3)}${this.unit}`,
    ]);
  }
}

export class HourScale extends Scale {
  constructor() {
    super("", 4);
    this.fit(0, 24);
  }

  ticks(apart) {
    const step = [1, 2, 3, 6].find((hours) => hours >= apart) ?? 12;
    return multiples(step, this.start, Math.min(this.end, 23)).map((hour) => [hour, hourName(hour)]);
  }
}

export class TimeScale extends Scale {
  labelWidth = 76;
  clock = new Clock({ epoch_s: null });

  follow(period, start_s = period.start_s, end_s = period.end_s) {
    this.clock = new Clock(period);
    this.fit(start_s, end_s);
  }

  ticks(apart_s) {
    const steps_s = [...TIME_STEPS_S, ...DAY_STEPS.map((days) => days * DAY_S)];
    const step_s = (apart_s > 0.5 && steps_s.find((step_s) => step_s >= apart_s)) || roundStep(apart_s);
    const shift_s = (t_s) => this.clock.wall(t_s) - t_s; // it changes with summer time
    const walls_s = multiples(step_s, this.clock.wall(this.start), this.clock.wall(this.end));
    const times_s = walls_s.map((wall_s) => wall_s - shift_s(wall_s - shift_s(this.start)));
    return times_s.map((t_s) => [t_s, this.clock.label(t_s, step_s)]);
  }
}

// A place for each band or site. `rows` are those of its table, in the order of the places.
export class NameScale extends Scale {
  rows = [];

  constructor() {
    super("", 3);
  }

  follow(rows) {
    this.rows = rows;
    const longest = rows.reduce((most, row) => Math.max(most, (row.label ?? row.key).length), 0);
    this.labelWidth = 14 + 7 * longest;
    this.fit(0, rows.length);
  }

  rowAt(place) {
    return this.rows[clamp(Math.floor(place), 0, this.rows.length - 1)];
  }

  ticks(apart) {
    const places = multiples(roundStep(Math.max(apart, 1)), this.start - 0.5, this.end - 0.5);
    const label = (row) => isolated(row.label ?? row.key);
    return places.filter((place) => this.rows[place]).map((place) => [place + 0.5, label(this.rows[place])]);
  }
}

// Positions are columns of the waterfall, which skip what lies between far-apart bands.
export class FrequencyScale extends Scale {
  labelWidth = 64;
  low_hz = [0];
  high_hz = [1];

  constructor() {
    super("", 4);
  }

  follow({ low_hz, high_hz }) {
    Object.assign(this, { low_hz, high_hz });
    this.fit(0, low_hz.length);
  }

  hzAt(position) {
    const column = clamp(Math.floor(position), 0, this.low_hz.length - 1);
    return this.low_hz[column] + (position - column) * (this.high_hz[column] - this.low_hz[column]);
  }

  positionOf(hz) {
    const column = Math.min(firstAbove(this.high_hz, hz), this.low_hz.length - 1);
    return column + clamp((hz - this.low_hz[column]) / (this.high_hz[column] - this.low_hz[column]) || 0, 0, 1);
  }

  // The visible runs of columns with no break in frequency.
  *#stretches() {
    let from = this.start;
    for (let column = Math.floor(this.start) + 1; column < this.end; column++) {
      const isEmpty = this.high_hz[column - 1] === this.low_hz[column - 1];
      if (!isEmpty && this.low_hz[column] <= this.high_hz[column - 1] + 1) continue;
      if (!isEmpty) yield [from, column];
      from = column;
    }
    yield [from, this.end];
  }

  ticks(apart) {
    const ticks = [];
    for (const [from, to] of this.#stretches()) {
      const [low_hz, high_hz] = [this.hzAt(from), this.hzAt(to - 1e-6)];
      if (high_hz <= low_hz) continue;
      const round_hz = multiples(roundStep((apart * (high_hz - low_hz)) / (to - from)), low_hz, high_hz);
      // A short stretch is labelled once, in its middle.
      const fine_hz = roundStep((high_hz - low_hz) / 20);
      const middle_hz = Math.round((low_hz + high_hz) / 2 / fine_hz) * fine_hz;
      for (const hz of round_hz.length && to - from > 3 * apart ? round_hz : [middle_hz]) {
        const position = this.positionOf(hz);
        if (!ticks.length || position - ticks.at(-1)[0] > 0.95 * apart) ticks.push([position, mhz(hz)]);
      }
    }
    return ticks;
  }
}
