// Countdowns, by the server's clock, and times as the rest of the page writes them.
import { onDraw, pane, steps } from "./address.js";

const UNITS = [["d", 86_400], ["h", 3_600], ["m", 60], ["s", 1]];
const serverAhead = Date.parse(steps.querySelector(".waterfall").dataset.now) - Date.now();
const [, second, fraction = 0] = document.getElementById("run").dataset.origin.match(/(.{19})(\.\d+)?/);
const origin = Date.parse(`${second}Z`) + 1000 * fraction;
const exact = new Intl.DateTimeFormat("sv", { timeZone: document.documentElement.dataset.zone, dateStyle: "short", timeStyle: "medium" });

/** Two units at most: 84ms, 2.4s, 3m 05s, 2d 4h. */
export function formatDuration(milliseconds) {
  if (milliseconds < 999.5) return `${Number(milliseconds.toFixed(milliseconds < 9.95 ? 1 : 0))}ms`;
  if (milliseconds < 59_950) return `${Number((milliseconds / 1000).toFixed(1))}s`;
  const seconds = Math.round(milliseconds / 1000);
  const [[unit, length], [smallerUnit, smallerLength]] = UNITS.filter(([, size]) => size <= seconds);
  const rest = String(Math.floor((seconds % length) / smallerLength)).padStart(unit === "d" ? 1 : 2, "0");
  return `${Math.floor(seconds / length)}${unit} ${rest}${smallerUnit}`;
}

/** The time of day this many milliseconds after the run was queued. */
export function formatMoment(offset) {
  const moment = new Date(origin + offset);
  return `${exact.format(moment)}.${String(moment.getMilliseconds()).padStart(3, "0")}`;
}

function tick() {
  for (const countdown of document.querySelectorAll("[data-countdown]")) {
    const seconds = Math.ceil((Date.parse(countdown.dateTime) - Date.now() - serverAhead) / 1000);
    const text = seconds > 0 ? `in ${formatDuration(seconds * 1000)}` : "now";
    if (countdown.textContent !== text) countdown.textContent = text;
  }
}

setInterval(tick, 250);
onDraw(tick);
pane.addEventListener("htmx:afterSwap", tick);
