// Values by time and column, as `period.py` packs them. NaN means not measured.
import { inflate } from "./library.js";

// In a grid of occupancy. It sorts halfway, so that in a shared pixel it beats a free cell and loses to a busy one.
export const UNKNOWN = 50.25;
const HELD_WAITS = 4; // a column is filled for up to this many of the usual waits between looks

async function unpack({ bytes, zero, step }, meaning = (value) => value) {
  const codes = new Uint8Array(await inflate(bytes));
  const meanings = Float32Array.from({ length: 256 }, (_, code) => (code ? meaning(zero + step * code) : NaN));
  const values = new Float32Array(codes.length);
  for (let cell = 0; cell < codes.length; cell++) values[cell] = meanings[codes[cell]];
  return values;
}

const unpackPercent = (packed) => unpack(packed, (percent) => (percent < 0 ? UNKNOWN : percent));

// The first index whose value is above `value`, in a rising array.
export function firstAbove(rising, value) {
  let [low, high] = [0, rising.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rising[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Grid {
  // Row k covers starts[k] to ends[k]. The rows rise, and may leave gaps.
  constructor(starts, ends, values) {
    Object.assign(this, { starts, ends, values, rows: starts.length, columns: values.length / starts.length });
  }

  static async ofLevels({ start_s, end_s, values }) {
    return new Grid(start_s, end_s, await unpack(values));
  }

  static async ofOccupancy({ start_s, end_s, values }) {
    return new Grid(start_s, end_s, await unpackPercent(values));
  }

  // With a row for each hour, or for each site.
  static async ofCount(count, packed) {
    const starts = Array.from({ length: count }, (_, row) => row);
    return new Grid(
      starts,
      starts.map((start) => start + 1),
      await unpackPercent(packed),
    );
  }

  row(row) {
    return this.values.subarray(row * this.columns, (row + 1) * this.columns);
  }

  column(column) {
    return this.starts.map((_, row) => this.values[row * this.columns + column]);
  }

  // The rows that reach into a span, as the first and the one after the last.
  rowsIn(from, to) {
    const end = firstAbove(this.starts, to - 1e-9);
    let first = end;
    while (first > 0 && this.ends[first - 1] > from + 1e-9) first--;
    return [first, end];
  }

  // With `recent` in place of the rows that it overlaps, and at most `most` rows. Null if some lie between the two.
  continuedBy(recent, most) {
    if (recent.columns !== this.columns || recent.starts[0] > this.starts.at(-1)) return null;
    const end = firstAbove(this.starts, recent.starts[0] - 1e-6);
    const first = Math.max(0, end + recent.rows - most);
    const values = new Float32Array((end - first + recent.rows) * this.columns);
    values.set(this.values.subarray(first * this.columns, end * this.columns));
    values.set(recent.values, (end - first) * this.columns);
    const joined = (name) => [...this[name].slice(first, end), ...recent[name]];
    return new Grid(joined("starts"), joined("ends"), values);
  }

  // A radio that takes the bands in turn leaves most cells empty. This repeats each look until the next, but never
  // across a gap between rows, nor for much longer than the usual wait.
  filled() {
    const { columns, rows } = this;
    const looks = new Uint32Array(columns);
    this.values.forEach((value, cell) => (looks[cell % columns] += !Number.isNaN(value)));
    const seen = looks.filter(Boolean).sort();
    const mostRows = Math.floor(HELD_WAITS * (rows / seen[seen.length >> 2] - 1));
    if (!(mostRows > 0)) return this;
    const [values, ages] = [this.values.slice(), new Uint32Array(columns)];
    for (let row = 1; row < rows; row++) {
      const follows = this.starts[row] <= this.ends[row - 1];
      for (let column = 0, cell = row * columns; column < columns; column++, cell++) {
        if (!Number.isNaN(values[cell])) ages[column] = 0;
        else if (follows && ages[column]++ < mostRows) values[cell] = values[cell - columns];
      }
    }
    return new Grid(this.starts, this.ends, values);
  }

  // By column, the greatest value in these rows.
  greatest(first = 0, end = this.rows) {
    const { columns, values } = this;
    const result = first < end ? this.row(first).slice() : new Float32Array(columns).fill(NaN);
    for (let cell = (first + 1) * columns; cell < end * columns;) {
      for (let column = 0; column < columns; column++, cell++) {
        if (values[cell] > result[column] || Number.isNaN(result[column])) result[column] = values[cell];
      }
    }
    return result;
  }

  map(change) {
    return new Grid(this.starts, this.ends, this.values.map(change));
  }

  quantiles(...shares) {
    const stride = 2 * (this.values.length >> 16) + 1;
    const sample = this.values.filter((value, cell) => cell % stride === 0 && !Number.isNaN(value)).sort();
    return shares.map((share) => sample[Math.floor(share * (sample.length - 1))] ?? 0);
  }
}

// The greatest of values[first] to values[end - 1], or NaN if none is a number.
export function greatestOf(values, first, end) {
  let greatest = NaN;
  for (let index = first; index < end; index++) {
    if (values[index] > greatest || Number.isNaN(greatest)) greatest = values[index];
  }
  return greatest;
}
