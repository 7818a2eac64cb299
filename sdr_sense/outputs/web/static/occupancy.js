// The charts of occupancy: by band, over time, by hour and by site.
import { Chart } from "./chart.js";
import { checkbox, element, legend, legendKey } from "./dom.js";
import { hourName, isolated } from "./format.js";
import { UNKNOWN, firstAbove } from "./grid.js";
import { HeatMap, occupancyKeys, occupancyPixel, occupancyText } from "./heat.js";
import { EventMarks, RowMarks } from "./marks.js";
import { HourScale, NameScale, Scale, TimeScale } from "./scales.js";

const caption = (section, text) => section.append(element("p", { className: "caption" }, text));
const hourSpan = (hour) => `${hourName(Math.floor(hour))} to ${hourName(Math.floor(hour) + 1)}`;
const LATELY_STYLE = { line_color: "--ink", line_width: 3, line_cap: "square" };
const SHARED_PIXELS = "Where several share a pixel, the busiest is drawn.";

// What rising spans leave uncovered of a scale's extent.
function gapsBetween(spans, { low, high }) {
  const ends = [low, ...spans.map(([, end]) => end)];
  return ends.map((end, k) => [end, spans[k]?.[0] ?? high]).filter(([from, to]) => to > from);
}

// Bars of occupancy, with hatching wherever nothing was measured.
export class Bars {
  // `where(x)` names a position.
  constructor(parent, { name, x, where, height = 150, zooms = "x", choose, unknown = "Unknown" }) {
    const describe = (position) => `${where(position)}: ${occupancyText(this.#percentAt(position))}`;
    this.chart = new Chart(parent, { name, x, y: new Scale("%"), height, zooms, describe, choose, margin: 48 });
    this.setGaps = this.chart.boxes({ fill_color: null, line_color: null, hatch_pattern: "/", hatch_color: "--plain" });
    this.setUnknown = this.chart.boxes({ fill_color: "--unknown", line_color: "--unknown" });
    // The outline keeps a bar visible when it is narrower than a pixel.
    this.setBars = this.chart.boxes({ fill_color: "--busy", line_color: "--busy" });
    const keys = [legendKey(unknown, "var(--unknown)"), legendKey("Not measured", "none", "blank")];
    this.legend = this.chart.element.appendChild(legend(legendKey("Occupancy", "var(--busy)"), ...keys));
  }

  show(starts, ends, percents, top = 0) {
    Object.assign(this, { starts, ends, percents });
    const spans = percents.map((percent, k) => [starts[k], ends[k], percent]).filter((span) => !Number.isNaN(span[2]));
    const known = spans.filter(([, , percent]) => percent !== UNKNOWN);
    top = 1.12 * known.reduce((most, [, , percent]) => Math.max(most, percent), Math.max(top, 5));
    this.chart.y.fit(0, top);
    this.chart.y.reset();
    const inset = ends[0] - starts[0] === 1 && starts.length <= 120 && !this.chart.x.clock ? 0.12 : 0;
    const toTheTop = ([start, end]) => [start, end, 0, top];
    this.setGaps(gapsBetween(spans, this.chart.x).map(toTheTop));
    this.setUnknown(spans.filter((span) => span[2] === UNKNOWN).map(toTheTop));
    this.setBars(known.map(([start, end, percent]) => [start + inset, end - inset, 0, percent]));
    this.chart.reread();
  }

  // For places, such as hours or sites, that lie one unit apart.
  showCounted(percents, top) {
    this.show(
      percents.map((_, k) => k),
      percents.map((_, k) => k + 1),
      percents,
      top,
    );
  }

  #percentAt(position) {
    const bar = firstAbove(this.starts, position) - 1;
    return position < this.ends[bar] ? this.percents[bar] : NaN;
  }
}

export const hourBars = (parent, name) => new Bars(parent, { name, x: new HourScale(), where: hourSpan, zooms: "" });

// A heat map with a line for each band. `where(x)` names a position along the lines.
class BandMap {
  constructor(section, { name, x, where, choose, keys = occupancyKeys(), more = () => "" }) {
    this.bands = new NameScale();
    const describe = (along, place) => {
      const { value, column } = this.heat.read(along, place);
      const isHeld = !Number.isNaN(value) && Number.isNaN(this.heat.read(along, place, this.looks).value);
      const text = occupancyText(value) + (isHeld ? " at the look before" : "");
      return `${isolated(this.bands.rowAt(column).key)}, ${where(along)}: ${text}. ${more(along) ?? ""}`;
    };
    const chooseBand = (along, place) => choose(this.bands.rowAt(this.heat.read(along, place).column));
    const layout = { height: 200, zooms: "xy", hatched: true, margin: 48 };
    this.chart = new Chart(section, { name, x, y: this.bands, describe, choose: chooseBand, ...layout });
    this.heat = new HeatMap(this.chart, "x");
    this.legend = this.chart.element.appendChild(legend(...keys));
  }

  // `looks` is the grid before it was filled.
  show(grid, bands, looks = grid) {
    this.looks = looks;
    this.bands.follow(bands);
    this.chart.figure.height = Math.min(420, 70 + 24 * bands.length);
    if (grid !== this.heat.grid) this.heat.show(grid, occupancyPixel);
  }
}

export class ByBand {
  constructor(section, choose) {
    caption(section, "Over the whole period, in order of frequency. The lines are the 95% intervals.");
    const x = (this.bands = new NameScale());
    const where = (place) => {
      const { key, lately } = x.rowAt(place);
      return isolated(key) + (lately ? ` (lately ${occupancyText(100 * lately[0])})` : "");
    };
    this.bars = new Bars(section, {
      name: "Occupancy by band",
      x,
      where,
      height: 200,
      choose: (at) => choose(x.rowAt(at)),
    });
    const style = { line_color: "--ink", line_alpha: 0.45 };
    this.setIntervals = this.bars.chart.layer("segment", ["x0", "x1", "y0", "y1"], style);
    this.marks = new RowMarks(this.bars.chart, (row) => row.place + 0.5);
    // A long, quiet past would hide a jam that has just begun.
    this.setLately = this.bars.chart.layer("segment", ["x0", "x1", "y0", "y1"], LATELY_STYLE);
    this.latelyKey = legendKey("Lately", "var(--ink)", "line");
    this.bars.legend.append(this.latelyKey, ...this.marks.keys);
    // With many bands to a pixel, their intervals would hide the bars.
    this.redraw = this.bars.chart.whenMoved(() => {
      const rows = x.span < this.bars.chart.frame.width / 3 ? x.rows.filter((row) => row.occupancy) : [];
      const places = rows.map((row) => row.place + 0.5);
      this.setIntervals(places, places, ...[0, 2].map((end) => rows.map((row) => 100 * row.occupancy[end])));
    });
  }

  show({ bands }) {
    this.bands.follow(bands);
    const percent = (row) => (row.tags?.includes("unknown") ? UNKNOWN : 100 * (row.occupancy?.[1] ?? NaN));
    const highest = bands.reduce((most, row) => Math.max(most, row.occupancy?.[2] ?? 0, row.lately?.[0] ?? 0), 0);
    this.bars.showCounted(bands.map(percent), 100 * highest);
    const changed = bands.filter((row) => row.lately);
    const heights = changed.map((row) => 100 * row.lately[0]);
    this.setLately(...[0.12, 0.88].map((edge) => changed.map((row) => row.place + edge)), heights, heights);
    this.latelyKey.hidden = !changed.length;
    this.marks.show(bands);
    this.redraw();
  }
}

export class OverTime {
  isFilled = true;

  constructor(section, choose) {
    caption(section, `A line for each band, rising in frequency. ${SHARED_PIXELS}`);
    const x = new TimeScale();
    const where = (t_s) => x.clock.moment(t_s, x.span / this.map.chart.frame.width);
    this.map = new BandMap(section, {
      name: "Occupancy over time",
      x,
      where,
      choose,
      more: (t_s) => this.marks.textAt(t_s),
    });
    this.marks = new EventMarks(this.map.chart, "x");
    const fill = checkbox("Fill between looks", true, (checked) => {
      this.isFilled = checked;
      this.show(this.state);
    });
    this.map.legend.append(...this.marks.keys, fill);
  }

  show(state) {
    const { period, bands, events } = (this.state = state);
    this.map.chart.x.follow(period);
    this.map.show(this.isFilled ? period.occupancy.filled : period.occupancy.grid, bands, period.occupancy.grid);
    this.marks.show(events, period);
  }
}

export class ByHour {
  constructor(section, choose) {
    caption(section, `All bands together, and then each band. ${SHARED_PIXELS}`);
    this.bars = hourBars(section, "All bands by hour");
    this.map = new BandMap(section, { name: "Each band by hour", x: new HourScale(), where: hourSpan, choose });
  }

  show({ period, bands }) {
    this.bars.showCounted(period.all_bands_by_hour.map((percent) => (percent < 0 ? UNKNOWN : (percent ?? NaN))));
    this.map.show(period.hours, bands);
  }
}

export class BySite {
  constructor(section, choose) {
    caption(section, `A line for each band, rising in frequency, and a column for each site. ${SHARED_PIXELS}`);
    const x = new NameScale();
    const where = (place) => isolated(x.rowAt(place).key);
    const keys = occupancyKeys("Silent or unknown", "Not sensed there");
    this.map = new BandMap(section, { name: "Occupancy by site", x, where, choose, keys });
  }

  show({ sites, bands }) {
    this.map.chart.x.follow(sites.rows);
    this.map.show(sites.grid, bands);
  }
}
