// The panel for the chosen band or signal.
import { Chart } from "./chart.js";
import { button, element, morph } from "./dom.js";
import { duration, isolated } from "./format.js";
import { Spectrum } from "./levels.js";
import { EventMarks } from "./marks.js";
import { Bars, hourBars } from "./occupancy.js";
import { NameScale, Scale, TimeScale } from "./scales.js";

class BandOverTime {
  static title = "Occupancy over time";
  static applies = ({ period }) => period?.occupancy;

  constructor(parent) {
    const x = new TimeScale();
    const where = (t_s) => x.clock.moment(t_s, x.span / this.bars.chart.frame.width);
    this.bars = new Bars(parent, { name: "This band over time", x, where });
    this.marks = new EventMarks(this.bars.chart, "x");
    this.bars.legend.append(...this.marks.keys);
  }

  show({ period, chosen, events }) {
    const grid = period.occupancy.filled;
    this.bars.chart.x.follow(period);
    this.bars.show(grid.starts, grid.ends, grid.column(chosen.place));
    const isOnIt = ({ style, hz }) => style !== "alarm" || (hz && hz[0] < chosen.hz[1] && chosen.hz[0] < hz[1]);
    this.marks.show(events.filter(isOnIt), period);
  }
}

class BandByHour {
  static title = "Occupancy by hour of the day";
  static applies = ({ period }) => period?.hours;

  constructor(parent) {
    this.bars = hourBars(parent, "This band by hour");
  }

  show({ period, chosen }) {
    this.bars.showCounted(period.hours.column(chosen.place));
  }
}

class BandBySite {
  static title = "Occupancy by site";
  static applies = ({ sites }) => sites;

  constructor(parent) {
    const x = new NameScale();
    const where = (place) => isolated(x.rowAt(place).key);
    this.bars = new Bars(parent, { name: "This band by site", x, where, unknown: "Silent or unknown" });
  }

  show({ sites, chosen }) {
    this.bars.chart.x.follow(sites.rows);
    this.bars.showCounted(sites.grid.column(chosen.place));
  }
}

class Transmissions {
  static title = "Its latest transmissions, and their level over the noise";
  static applies = ({ kind, period }) => kind === "signals" && period;

  constructor(parent) {
    const describe = (t_s) => {
      const distance_s = ([start_s, length_s]) => Math.max(start_s - t_s, t_s - start_s - length_s);
      const [nearest] = [...this.heard].sort((a, b) => distance_s(a) - distance_s(b));
      if (!nearest) return "None has ended yet.";
      const [start_s, length_s, snr_db] = nearest;
      return `${this.chart.x.clock.moment(start_s, 0)}: ${duration(length_s)}, ${Math.round(snr_db)} dB over the noise`;
    };
    this.chart = new Chart(parent, {
      name: "Transmissions",
      x: new TimeScale(),
      y: new Scale(" dB"),
      height: 150,
      describe,
    });
    this.setBars = this.chart.boxes({ fill_color: "--busy", line_color: "--busy" });
  }

  show({ period, chosen }) {
    this.heard = period.transmissions[chosen.key] ?? [];
    if (chosen.steady_s && !this.heard.length) {
      const [first_s, last_s, snr_db] = chosen.steady_s;
      this.heard = [[first_s, last_s - first_s, snr_db]];
    }
    this.chart.x.follow(period);
    this.chart.y.fit(0, 5 + Math.max(5, ...this.heard.map(([, , snr_db]) => snr_db)));
    this.chart.y.reset();
    this.setBars(this.heard.map(([start_s, length_s, snr_db]) => [start_s, start_s + length_s, 0, snr_db]));
  }
}

class Neighbourhood {
  static title = "Its signals and its neighbours, by frequency in MHz";
  static applies = ({ period }) => period?.levels;

  constructor(parent) {
    this.spectrum = new Spectrum(parent, { name: "Spectrum around it", height: 170, margin: 56 });
  }

  show({ period, items, chosen }) {
    this.spectrum.show(period.levels, items, chosen);
    const subject = JSON.stringify([period.title, chosen.key]);
    if (subject === this.subject) return; // the reader may have zoomed since
    this.subject = subject;
    const [low, high] = chosen.hz.map((hz) => this.spectrum.frequency.positionOf(hz));
    const margin = Math.max((high - low) / 2, 4);
    this.spectrum.frequency.show(low - margin, high - low + 2 * margin);
  }
}

export class Detail {
  constructor(aside, close) {
    this.aside = aside;
    this.title = element("h2", { dir: "auto" });
    this.facts = element("div");
    aside.append(element("div", { className: "heading" }, this.title, button("Close", "Close", close)), this.facts);
    this.parts = [BandOverTime, BandByHour, BandBySite, Transmissions, Neighbourhood].map((Part) => {
      return { Part, place: aside.appendChild(element("div", {}, element("h3", {}, Part.title))) };
    });
    addEventListener("keydown", (event) => event.key === "Escape" && close());
  }

  show(state) {
    const { chosen, columns } = state;
    this.aside.hidden = !chosen;
    if (!chosen) return;
    this.title.textContent = chosen.title ?? chosen.cells[0];
    const fact = (label, text) => element("div", {}, element("dt", {}, label), element("dd", { dir: "auto" }, text));
    const facts = columns
      .map(({ label }, k) => k > 0 && chosen.cells[k] && fact(label, chosen.cells[k]))
      .filter(Boolean);
    const notes = [chosen.tags?.join(", "), chosen.note].map((text) =>
      element("p", { className: "caption" }, text ?? ""),
    );
    morph(this.facts, element("div", {}, ...notes, element("dl", {}, ...facts)));
    for (const part of this.parts) {
      part.place.hidden = !part.Part.applies(state);
      if (!part.place.hidden) (part.chart ??= new part.Part(part.place)).show(state);
    }
  }
}
