// A period of `period.py`, unpacked for the charts.
import { Grid } from "./grid.js";

const LIVE_ROWS = 240; // as many as the server keeps

function withTraces(levels, grid, isLive) {
  const filled = grid.filled();
  const mean = Float32Array.from(levels.mean_db, (level_db) => level_db ?? NaN);
  const traces = { mean, peak: grid.greatest(), latest: isLive ? filled.row(grid.rows - 1) : undefined };
  // A live waterfall holds only the latest rows, so its axis starts with them.
  return { ...levels, ...traces, grid, filled, start_s: isLive ? grid.starts[0] : undefined };
}

export const unpackLevels = async (levels, isLive) => withTraces(levels, await Grid.ofLevels(levels), isLive);

// Null if rows were missed in between.
export async function continuedLevels(levels, recent) {
  const grid = levels?.grid.continuedBy(await Grid.ofLevels(recent), LIVE_ROWS);
  return grid ? withTraces({ ...levels, ...recent }, grid, true) : null;
}

export async function unpackPeriod(period, isLive = false) {
  const unpacked = { ...period };
  if (period.levels) unpacked.levels = await unpackLevels(period.levels, isLive);
  if (period.hours) unpacked.hours = await Grid.ofCount(24, period.hours);
  if (period.occupancy) {
    const grid = await Grid.ofOccupancy(period.occupancy);
    unpacked.occupancy = { grid, filled: grid.filled() };
  }
  return unpacked;
}
