// Numbers and times in words.

export const DAY_S = 86400;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const threeDigits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
export const mhz = (hz) => String(+(hz / 1e6).toFixed(6));
export const hourName = (hour) => `${String(hour).padStart(2, "0")}:00`;
// Keeps a right-to-left name from changing places with what stands beside it.
export const isolated = (name) => `\u2068${name}\u2069`;

// The same words as `format_seconds` in units.py: "4.1 ms", "12.3 s", "5 min 52 s" or "3 days 4 h".
export function duration(seconds) {
  const rounded_s = +seconds.toPrecision(3);
  if (rounded_s > 0 && rounded_s < 1) return `${threeDigits(1000 * rounded_s)} ms`;
  if (rounded_s < 60) return `${threeDigits(rounded_s)} s`;
  const inTwoUnits = (count, ratio, large, small) =>
    `${Math.floor(count / ratio).toLocaleString("en")} ${large}${count % ratio ? ` ${count % ratio} ${small}` : ""}`;
  if (Math.round(seconds) < 3600) return inTwoUnits(Math.round(seconds), 60, "min", "s");
  if (Math.round(seconds / 60) < 48 * 60) return inTwoUnits(Math.round(seconds / 60), 60, "h", "min");
  return inTwoUnits(Math.round(seconds / 3600), 24, "days", "h");
}

// A position in a recording. Unlike a duration it keeps its seconds, or neighbouring ticks would read the same.
function elapsed(t_s, decimals) {
  const total_s = +t_s.toFixed(decimals);
  const counts = { h: Math.trunc(total_s / 3600), min: Math.trunc(total_s / 60) % 60, s: total_s % 60 };
  const parts = Object.entries(counts).filter(([, count]) => count);
  return parts.map(([unit, count]) => `${+count.toFixed(decimals)} ${unit}`).join(" ") || "0 s";
}

// The times of a period, in the sensor's zone. If the source gave no time of day, they count from its start.
export class Clock {
  constructor({ epoch_s, utc_offsets }) {
    this.epoch_s = epoch_s;
    this.offsets = utc_offsets;
  }

  // Seconds since 1970 by the local wall clock.
  wall(t_s) {
    if (this.epoch_s === null) return t_s;
    const [, offset_s] = this.offsets.findLast(([from_s]) => from_s <= this.epoch_s + t_s) ?? this.offsets[0];
    return this.epoch_s + t_s + offset_s;
  }

  #parts(t_s) {
    const date = new Date(Math.round(1000 * this.wall(t_s)));
    return [`${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`, date.toISOString().slice(11, 23)];
  }

  // As exactly as steps of `step_s` need.
  label(t_s, step_s) {
    if (this.epoch_s === null) return elapsed(t_s, step_s < 1 ? 4 : 0);
    const [day, time] = this.#parts(t_s);
    if (step_s >= DAY_S || (step_s >= 600 && time.startsWith("00:00"))) return day;
    return time.slice(0, step_s >= 60 ? 5 : step_s >= 1 ? 8 : step_s >= 0.1 ? 10 : 12);
  }

  moment(t_s, step_s) {
    if (this.epoch_s === null) return this.label(t_s, step_s);
    const [day, time] = this.#parts(t_s);
    return `${day}, ${time.slice(0, step_s >= 60 ? 5 : step_s >= 1 ? 8 : 12)}`;
  }
}
