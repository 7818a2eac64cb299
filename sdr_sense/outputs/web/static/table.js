// A table of `tables.py`, with search and sorting. Its rows move only when the reader sorts them.
import { element, morph, setText } from "./dom.js";

const ROWS_AT_A_TIME = 150; // more are made as the reader scrolls
const LEAST_SEARCHED = 9;
const NATURAL = new Intl.Collator(undefined, { numeric: true });

export class Table {
  count = ROWS_AT_A_TIME;
  lines = new Map(); // by key, the <tr> of each row that is shown
  places = null; // by key, as they stood when the reader last sorted

  // `choose(row)` is left out if the rows have no details.
  constructor(section, choose) {
    Object.assign(this, {
      section,
      choose,
      head: section.querySelector("thead tr"),
      body: section.querySelector("tbody"),
    });
    this.body.replaceChildren();
    section.classList.remove("long");
    const hint = section.id === "events" ? "Search" : "Search by name, tag or MHz";
    this.search = element("input", {
      type: "search",
      placeholder: hint,
      ariaLabel: hint,
      oninput: () => this.#restart(),
    });
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.body.querySelector("button")?.click();
    });
    this.found = element("p", { className: "caption", role: "status" });
    section.querySelector(".heading").append(this.search);
    section.append(this.found);

    this.scroller = section.querySelector(".scroll");
    this.scroller.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.scroller;
      if (scrollTop > scrollHeight - 2 * clientHeight) this.#grow(this.count + ROWS_AT_A_TIME);
    };
    this.body.onkeydown = (event) => this.#step(event);
    if (section.id === "assigned") this.count = Infinity; // it has no scroll bar of its own
    addEventListener("beforeprint", () => this.#grow(Infinity));
  }

  show(table, chosenKey) {
    const isNew =
      String(table.columns.map(({ label }) => label)) !== String(this.table?.columns.map(({ label }) => label));
    Object.assign(this, { table, chosenKey });
    if (isNew) this.#makeHead();
    this.section.hidden = !table.rows.length;
    this.search.hidden = table.rows.length < LEAST_SEARCHED && !this.search.value;
    setText(this.section.querySelector(".caption"), table.caption);
    this.#draw();
  }

  #makeHead() {
    const heading = ({ label, style }, column) =>
      element(
        "th",
        { className: style, scope: "col" },
        element("button", { onclick: () => this.#sort(column) }, label),
      );
    this.head.replaceChildren(...this.table.columns.map(heading));
    this.body.replaceChildren();
    this.lines.clear();
  }

  #sort(column) {
    const heading = this.head.children[column];
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const each of this.head.children) each.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const isNumeric = this.table.rows.some((row) => row.values[column] !== null);
    const compare = (a, b) => {
      if (!isNumeric) return direction * NATURAL.compare(a.cells[column], b.cells[column]);
      const [first, second] = [a.values[column], b.values[column]];
      // What was not measured comes last, either way.
      return (first === null) - (second === null) || direction * (first - second);
    };
    this.places = new Map([...this.table.rows].sort(compare).map((row, place) => [row.key, place]));
    this.#restart();
  }

  #restart() {
    this.scroller.scrollTop = 0;
    this.#draw();
  }

  #grow(count) {
    if (this.count >= this.table.rows.length) return;
    this.count = count;
    this.#draw();
  }

  // An exact name comes first, then the rows that hold the frequency, then those that hold the text.
  #matching() {
    const { columns, rows } = this.table;
    const place = (row) => this.places.get(row.key) ?? rows.length;
    const ordered = this.places ? [...rows].sort((a, b) => place(a) - place(b)) : rows;
    const query = this.search.value.trim().toLowerCase();
    if (!query) return ordered;
    const hz = 1e6 * Number(query.replace(",", ".").replace(/ ?m(hz)?$/, ""));
    const isSearched = (_, column) => columns[column].style.includes("text") || columns[column].label === "MHz";
    const closeness = (row) => {
      if (row.cells[0].toLowerCase() === query) return 3;
      if (row.hz && row.hz[0] <= hz && hz < row.hz[1]) return 2;
      return +[...row.cells.filter(isSearched), ...(row.tags ?? [])].some((text) => text.toLowerCase().includes(query));
    };
    return ordered.filter(closeness).sort((a, b) => closeness(b) - closeness(a));
  }

  #draw() {
    const matching = this.#matching();
    const shown = matching.slice(0, this.count);
    const lines = new Map(shown.map((row) => [row.key, this.lines.get(row.key) ?? this.#makeLine()]));
    for (const [key, line] of this.lines) if (!lines.has(key)) line.remove();
    this.lines = lines;
    // Only one row is a tab stop; the arrow keys reach the others.
    const stop = lines.has(this.chosenKey) ? this.chosenKey : shown[0]?.key;
    let next = this.body.firstElementChild;
    for (const row of shown) {
      const line = lines.get(row.key);
      if (line === next) next = next.nextElementSibling;
      else this.body.insertBefore(line, next);
      this.#fill(line, row, row.key === stop);
    }
    const total = this.table.rows.length.toLocaleString("en");
    setText(this.found, this.search.value ? `${matching.length.toLocaleString("en")} of ${total} match.` : "");
  }

  #makeLine() {
    const cells = this.table.columns.map(({ style }) => element("td", { className: style }));
    for (const cell of cells.slice(1)) if (cell.matches(".text:not(.prose)")) cell.dir = "auto";
    const name = element("bdi");
    cells[0].append(this.choose ? element("button", {}, name) : name, element("span"));
    return element("tr", {}, ...cells);
  }

  #fill(line, row, isTabStop) {
    line.className = row.style ?? "";
    line.ariaCurrent = row.key === this.chosenKey ? "true" : null;
    const [name, tags] = line.cells[0].children;
    setText(line.querySelector("bdi"), row.cells[0]);
    const tag = (text) => element("em", { className: /^\w+$/.test(text) ? text : "" }, text);
    morph(tags, element("span", {}, ...(row.tags ?? []).map(tag)));
    for (let column = 1; column < row.cells.length; column++) {
      const cell = line.cells[column];
      setText(cell, row.cells[column]);
      if (cell.classList.contains("meter")) cell.style.setProperty("--share", row.values[column] ?? 0);
    }
    if (!this.choose) return;
    name.tabIndex = isTabStop ? 0 : -1;
    line.onclick = (event) => (getSelection().isCollapsed || !event.detail) && this.choose(row);
  }

  #step(event) {
    const line = event.target.closest("tr");
    const next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.querySelector("button").focus();
    if (this.chosenKey !== undefined) next.click();
  }
}
