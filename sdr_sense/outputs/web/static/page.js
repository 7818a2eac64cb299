// The whole page: which tables and charts there are, and what the reader has chosen.
import { Detail } from "./detail.js";
import { element } from "./dom.js";
import { Grid } from "./grid.js";
import { LevelCharts } from "./levels.js";
import { ByBand, ByHour, BySite, OverTime } from "./occupancy.js";
import { Table } from "./table.js";

// By the id of its section: the class that draws a chart, and whether there is anything for it to draw.
const SECTIONS = {
  "by-site": [BySite, ({ sites }) => sites],
  levels: [LevelCharts, ({ period }) => period?.levels],
  "by-band": [ByBand, ({ bands }) => bands.length > 1],
  "over-time": [OverTime, ({ period }) => period?.occupancy],
  "by-hour": [ByHour, ({ period }) => period?.hours],
};

export class Page {
  periods = [];
  #periodNumber = 0;
  #chosenKey;
  #tables = {};
  #charts = {};
  #detail = new Detail(document.getElementById("detail"), () => this.#close());

  // `view` is from `view_json` in document.py. Its first table lists the bands, the signals or the set.
  async setView(view) {
    const sites = view.tables.find((table) => table.id === "sites");
    const hasSites = sites?.rows.length && view.tables[0].rows.length;
    this.sites = hasSites ? { rows: sites.rows, grid: await Grid.ofCount(sites.rows.length, sites.percent) } : null;
    this.view = view;
  }

  draw() {
    const [main, events] = [this.view.tables[0], this.view.tables.at(-1)];
    const state = {
      kind: this.view.kind,
      period: this.periods[this.#periodNumber],
      sites: this.sites,
      columns: main.columns,
      items: main.rows,
      bands: main.id === "bands" ? [...main.rows].sort((a, b) => a.place - b.place) : [],
      events: events.rows,
      chosen: main.rows.find((row) => row.key === this.#chosenKey),
    };
    const choose = (row) => this.#choose(row);
    for (const table of this.view.tables) {
      const hasDetails = table === main || table.id === "matrix";
      this.#tables[table.id] ??= new Table(document.getElementById(table.id), hasDetails ? choose : undefined);
      this.#tables[table.id].show(table, hasDetails ? this.#chosenKey : undefined);
    }
    this.#drawPeriods();
    for (const [id, [Charts, applies]] of Object.entries(SECTIONS)) {
      const section = document.getElementById(id);
      section.hidden = !applies(state);
      if (!section.hidden) (this.#charts[id] ??= new Charts(section, choose)).show(state);
    }
    this.#detail.show(state);
  }

  #drawPeriods() {
    const group = document.getElementById("periods");
    group.hidden = this.periods.length < 2;
    if (group.hidden || group.children.length) return;
    const option = ({ title }, number) => {
      const onchange = () => this.#showPeriod(number);
      return element(
        "label",
        {},
        element("input", { type: "radio", name: "period", checked: !number, onchange }),
        title,
      );
    };
    group.append("The charts show:", ...this.periods.map(option));
  }

  #showPeriod(number) {
    this.#periodNumber = number;
    dispatchEvent(new Event("unzoom")); // the axes of one period mean nothing in another
    this.draw();
  }

  #choose(row) {
    if (!row) return;
    const isOpening = this.#chosenKey === undefined;
    this.#chosenKey = row.key;
    this.draw();
    if (!isOpening) return;
    this.opener = document.activeElement;
    this.#detail.aside.focus({ preventScroll: true });
  }

  #close() {
    if (this.#chosenKey === undefined) return;
    if (this.#detail.aside.contains(document.activeElement)) this.opener.focus({ preventScroll: true });
    this.#chosenKey = undefined;
    this.draw();
  }
}
