// Zooming and panning. A place runs from 0 to 100 across the whole run; the address keeps times, which stay put as it grows.
import { address, go, onDraw, steps } from "./address.js";

const SHORTEST_MS = 0.01;
let times, places;

/** Along a line through the points (from[i], to[i]), and no further than its ends. */
function interpolate(value, from, to) {
  const index = from.findIndex((point) => point > value);
  if (index < 1) return to.at(index ? -1 : 0);
  return to[index - 1] + ((value - from[index - 1]) / (from[index] - from[index - 1])) * (to[index] - to[index - 1]);
}

function inView() {
  const [left, right] = ["since", "until"].map((name) => interpolate(Number(address().get(name)), times, places));
  return right > left ? [left, right] : [0, 100];
}

/** Milliseconds from when the run was queued, at this share of the view's width. */
export function timeAt(share) {
  const [left, right] = inView();
  return interpolate(left + share * (right - left), places, times);
}

/** Fill the view with what lies between these shares of its width, which may be outside it. */
export function zoomTo(from, to) {
  const [left, right] = inView();
  const [width, end] = [(to - from) * (right - left), places.at(-1)];
  if (width >= end - 1e-6) return resetZoom();
  const start = Math.min(Math.max(left + from * (right - left), 0), end - width);
  const [since, until] = [start, start + width].map((place) => Number(interpolate(place, places, times).toFixed(3)));
  if (until - since >= SHORTEST_MS) go({ since, until }, steps);
}

export function resetZoom() {
  if (address().has("since")) go({ since: null, until: null }, steps);
}

/** Around the bars of this row if they are in view, so that zooming in does not lose them. */
export function zoomBy(factor, row) {
  const bar = [...row.querySelectorAll(".bar:not(.path)")].at(-1);
  const middle = bar ? (parseFloat(bar.style.left) + parseFloat(bar.style.width) / 2) / 100 : 0.5;
  zoomTo(middle * (1 - 1 / factor), middle + (1 - middle) / factor);
}

export const pan = (share) => zoomTo(share, 1 + share);

export const toggleScale = () => go({ scale: address().has("scale") ? null : "true" }, steps);

onDraw(() => {
  const { dataset } = steps.querySelector(".waterfall");
  const button = (command) => steps.querySelector(`[data-command=${command}]`);
  [times, places] = [JSON.parse(dataset.times), JSON.parse(dataset.places)];
  Object.assign(button("toggleScale"), { hidden: !("canFold" in dataset), ariaPressed: address().has("scale") });
  for (const command of ["zoomOut", "resetZoom"]) button(command).ariaDisabled = !address().has("since");
});
