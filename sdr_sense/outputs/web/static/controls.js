// Reading and zooming a chart, by mouse, finger and keyboard.
import { button, element } from "./dom.js";
import { clamp } from "./format.js";

const BY_FINGER = matchMedia("(pointer: coarse)").matches;
const ZOOM_STEP = 2;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEY_STEPS = 50; // across the chart

// The point that is being read, as shares of the plotting area from its bottom left corner.
class Probe {
  shares = [0.5, 0.5];

  constructor(chart, hint) {
    Object.assign(this, { chart, hint });
    this.readout = element("output", { className: "readout", ariaLive: "off" });
    this.lines = [element("div", { className: "cross" }), element("div", { className: "cross" })];
    chart.plot.append(...this.lines);
    this.hide();
  }

  get point() {
    return [this.chart.x.at(this.shares[0]), this.chart.y.at(this.shares[1])];
  }

  hide() {
    this.isShown = false;
    for (const line of this.lines) line.hidden = true;
    this.readout.textContent = this.hint;
    this.readout.classList.add("hint");
  }

  show(shares = this.shares) {
    this.isShown = true;
    this.shares = shares.map((share) => clamp(share, 0, 1 - 1e-6));
    const { left, top, width, height } = this.chart.frame;
    const [upright, level] = this.lines;
    upright.style.cssText = `left: ${left + width * this.shares[0]}px; top: ${top}px; height: ${height}px`;
    level.style.cssText = `left: ${left}px; top: ${top + height * (1 - this.shares[1])}px; width: ${width}px`;
    upright.hidden = false;
    level.hidden = this.chart.zooms !== "xy";
    this.readout.textContent = this.chart.describe(...this.point);
    this.readout.classList.remove("hint");
  }

  follow({ clientX, clientY }) {
    const [corner, { left, top, width, height }] = [this.chart.plot.getBoundingClientRect(), this.chart.frame];
    const shares = [(clientX - corner.left - left) / width, 1 - (clientY - corner.top - top) / height];
    if (shares.every((share) => share >= 0 && share <= 1)) this.show(shares);
    else this.hide();
  }
}

function addPointer(chart, probe) {
  let pressed;
  // Bokeh stops the events of a gesture, so these listen on the way down to it.
  const on = (type, listener) => chart.plot.addEventListener(type, listener, { capture: true });
  on("pointermove", (event) => probe.follow(event));
  on("pointerdown", (event) => probe.follow((pressed = event)));
  chart.plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && probe.hide());
  on("pointerup", (event) => {
    const isClick = pressed && Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < 3;
    // A finger has no other way to read a value, so its tap chooses nothing.
    if (isClick && probe.isShown && event.pointerType === "mouse") chart.choose?.(...probe.point);
  });
}

// A mouse drags a box, or pans with Shift. A finger scrolls the page until the chart is zoomed, and then pans.
function addGestures(chart, scales) {
  const dimensions = chart.zooms === "xy" ? "both" : "width";
  const [box, pan] = [new Bokeh.BoxZoomTool({ dimensions }), new Bokeh.PanTool({ dimensions })];
  // With Ctrl, since the wheel must still scroll the page. This tool also follows a pinch.
  const wheel = new Bokeh.WheelZoomTool({ dimensions, modifiers: { ctrl: true }, maintain_focus: false });
  chart.figure.add_tools(pan, wheel, ...(BY_FINGER ? [] : [box]));
  chart.figure.toolbar.setv({ active_scroll: wheel, active_drag: BY_FINGER ? null : box });
  if (BY_FINGER) {
    chart.whenMoved(() => (pan.active = scales.some((scale) => scale.zoomed)));
  } else {
    chart.plot.addEventListener("pointerdown", (event) => ((event.shiftKey ? pan : box).active = true), true);
  }
}

function addKeys(chart, probe, scales, zoom) {
  const actions = {
    "+": () => zoom(ZOOM_STEP),
    "=": () => zoom(ZOOM_STEP),
    "-": () => zoom(1 / ZOOM_STEP),
    0: () => zoom(1e-9),
    Enter: () => chart.choose?.(...probe.point),
  };
  chart.plot.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || actions[event.key])) return;
    event.preventDefault();
    if (!arrow) actions[event.key]();
    else if (event.shiftKey) scales.forEach((scale, axis) => scale.pan(arrow[axis] / 5));
    else probe.shares = probe.shares.map((share, axis) => share + arrow[axis] / KEY_STEPS);
    probe.readout.ariaLive = "polite";
    probe.show();
  });
  chart.plot.addEventListener("focus", () => {
    if (!chart.plot.matches(":focus-visible") || probe.isShown) return;
    probe.readout.textContent = "Arrows read values, + and − zoom, Shift with an arrow pans, and 0 shows it all.";
  });
  chart.plot.addEventListener("blur", () => {
    probe.readout.ariaLive = "off";
    probe.hide();
  });
}

export function addControls(chart) {
  const scales = [...chart.zooms].map((axis) => chart[axis]);
  const reading = BY_FINGER ? "Touch for values." : "Point for values.";
  const zooming = BY_FINGER ? "Pinch to zoom." : "Drag or Ctrl-scroll to zoom, Shift-drag to pan.";
  const probe = new Probe(chart, scales.length ? `${reading} ${zooming}` : reading);
  const zoom = (factor) =>
    scales.forEach((scale, axis) => scale.zoom(factor, probe.isShown ? probe.shares[axis] : 0.5));
  const bar = element("div", { className: "bar" }, probe.readout);
  chart.element.prepend(bar);
  // The values under a resting pointer change with a zoom, and with fresh data.
  chart.reread = chart.whenMoved(() => probe.isShown && probe.show());
  addPointer(chart, probe);
  addKeys(chart, probe, scales, zoom);
  if (!scales.length) return;
  addGestures(chart, scales);
  bar.append(
    button("+", "Zoom in", () => zoom(ZOOM_STEP)),
    button("−", "Zoom out", () => zoom(1 / ZOOM_STEP)),
    button("All", "Show it all", () => zoom(1e-9)),
  );
}
