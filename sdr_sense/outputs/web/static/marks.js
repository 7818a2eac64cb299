// Marks on the edge of a chart: events on its time axis, and named bands on its frequency axis.
import { legendKey } from "./dom.js";

const EVENT_KINDS = {
  alarm: ["Alarm", "--alarm"],
  loss: ["Radio lost", "--ink"],
  advice: ["Advice changed", "--mean"], // drawn last, so that it lies on top
};
const NEAR_PIXELS = 6;
const BAR_PIXELS = 4;

// A row of the table has one of these kinds if it passes the test.
const ROW_KINDS = [
  ["Advised", "--good", (row) => row.style === "best"],
  ["Yours", "--own", (row) => row.tags?.includes("yours")],
  ["In the set", "--good", (row) => row.style === "chosen"],
  ["Signal", "--own", (row) => row.title],
];

function pointers(chart, colour, angle, level = "glyph") {
  const style = { marker: "triangle", angle, size: 12, fill_color: colour, line_color: null, level };
  return chart.layer("scatter", ["x", "y"], style);
}

export class EventMarks {
  events = [];

  // A pointer at each start, and a bar for as long as it lasted. They stand in the margin, where they hide nothing.
  // `axis` is that of time, "x" or "y".
  constructor(chart, axis) {
    Object.assign(this, { chart, axis });
    this.kinds = Object.entries(EVENT_KINDS).map(([kind, [label, colour]]) => ({
      kind,
      key: legendKey(label, `var(${colour})`, "mark"),
      setBars: chart.boxes({ fill_color: colour, line_color: null, level: "annotation" }),
      setPointers: pointers(chart, colour, axis === "x" ? Math.PI : Math.PI / 2, "annotation"),
    }));
    this.keys = this.kinds.map(({ key }) => key);
    this.redraw = chart.whenMoved(() => this.#draw());
  }

  // `rows` are those of the table of events.
  show(rows, period) {
    const epoch_s = period.epoch_s ?? 0;
    this.events = rows.map(({ style, cells, span_s: [start_s, end_s] }) => ({
      kind: style,
      text: cells[1],
      start_s: start_s - epoch_s,
      end_s: end_s === null ? Math.max(period.now_s ?? 0, period.end_s) : end_s - epoch_s,
    }));
    this.redraw();
  }

  // The words of the latest event at this time, if there is one.
  textAt(t_s) {
    const { frame } = this.chart;
    const near_s = (NEAR_PIXELS * this.chart[this.axis].span) / (this.axis === "x" ? frame.width : frame.height);
    return this.events.find((event) => event.start_s - near_s < t_s && t_s < event.end_s + near_s)?.text;
  }

  #draw() {
    const { x, y, frame } = this.chart;
    const time = this.chart[this.axis];
    const outside = (pixels) => (this.axis === "x" ? y.at(1 + pixels / frame.height) : x.at(1 + pixels / frame.width));
    const edge = [outside(1), outside(1 + BAR_PIXELS)];
    for (const { kind, key, setBars, setPointers } of this.kinds) {
      const own = this.events.filter(
        (event) => event.kind === kind && event.end_s >= time.start && event.start_s <= time.end,
      );
      key.hidden = !this.events.some((event) => event.kind === kind);
      const starts = own.map((event) => event.start_s).filter((start_s) => start_s >= time.start);
      const places = starts.map(() => outside(NEAR_PIXELS + 1));
      const spans = own.map((event) => [Math.max(event.start_s, time.start), Math.min(event.end_s, time.end)]);
      setBars(spans.map((span) => (this.axis === "x" ? [...span, ...edge] : [...edge, ...span])));
      setPointers(...(this.axis === "x" ? [starts, places] : [places, starts]));
    }
  }
}

export class RowMarks {
  rows = [];

  // Pointers along the top of a chart. `positionOf(row)` gives a row's x.
  constructor(chart, positionOf) {
    const kinds = ROW_KINDS.map(([label, colour, applies]) => ({
      applies,
      key: legendKey(label, `var(${colour})`, "mark"),
      setPointers: pointers(chart, colour, Math.PI),
    }));
    this.keys = kinds.map(({ key }) => key);
    this.redraw = chart.whenMoved(() => {
      const top = chart.y.at(1 - NEAR_PIXELS / chart.frame.height);
      if (top === this.drawnTop) return; // a zoom along x does not move them
      this.drawnTop = top;
      for (const { applies, key, setPointers } of kinds) {
        const positions = this.rows.filter(applies).map(positionOf);
        key.hidden = !positions.length;
        setPointers(positions, Array(positions.length).fill(top));
      }
    });
  }

  show(rows) {
    Object.assign(this, { rows, drawnTop: null });
    this.redraw();
  }
}
