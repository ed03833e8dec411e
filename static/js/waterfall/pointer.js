// Over the bars: a line and a tip with the exact time, and dragging to zoom.
import { onDraw, steps } from "./address.js";
import { formatDuration, formatMoment } from "./clock.js";
import { timeAt, zoomTo } from "./zoom.js";

const SHORTEST_DRAG = 5;
const area = steps.querySelector(".trace-rows");
const [overlay, tip] = [area.querySelector(".pointer"), area.querySelector(".pointer-tip")];
let position = null;
let dragFrom = null;
let hasDragged = false;

const trackBox = () => area.querySelector(".axis .track").getBoundingClientRect();
const isDragging = () => dragFrom !== null && Math.abs(position.x - dragFrom) >= SHORTEST_DRAG;
const rowUnder = ({ x, y }) => document.elementFromPoint(x, y)?.closest(".track")?.parentElement;

function shareAt(x) {
  const { left, width } = trackBox();
  return Math.min(Math.max((x - left) / width, 0), 1);
}

const draggedShares = () => [shareAt(dragFrom), shareAt(position.x)].sort((one, other) => one - other);

function show() {
  const row = position && rowUnder(position);
  overlay.hidden = tip.hidden = !row && !(position && isDragging());
  if (overlay.hidden) return;
  const [track, share] = [trackBox(), shareAt(position.x)];
  const [from, to] = isDragging() ? draggedShares() : [share, share];
  overlay.style.cssText = `left: ${track.left - area.getBoundingClientRect().left}px; width: ${track.width}px; --at: ${share}; --from: ${from}; --to: ${to}`;

  const [name, summary, moment] = tip.children;
  const [time, about] = [timeAt(share), !isDragging() && row.ariaLevel ? row : null];
  name.textContent = isDragging() ? `Zoom to ${formatDuration(timeAt(to) - timeAt(from))}` : (about?.querySelector(".clip").textContent ?? "");
  summary.textContent = about?.querySelector(".track .unseen").textContent ?? "";
  moment.textContent = `${formatMoment(time)} · +${formatDuration(time - timeAt(-Infinity))}`;
  tip.style.left = `${Math.max(8, Math.min(position.x + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${position.y + 20 + tip.offsetHeight < innerHeight ? position.y + 20 : position.y - tip.offsetHeight - 12}px`;
}

area.addEventListener("pointerdown", (event) => {
  [position, hasDragged] = [event, false];
  if (event.button === 0 && event.target.closest(".track")) dragFrom = event.x;
});

addEventListener("pointermove", (event) => {
  position = dragFrom !== null || (event.pointerType !== "touch" && area.contains(event.target)) ? event : null;
  show();
});

addEventListener("pointerup", ({ pointerType }) => {
  hasDragged = position !== null && isDragging();
  if (hasDragged) zoomTo(...draggedShares());
  dragFrom = null;
  if (pointerType === "touch") position = null;
  show();
});

function forget() {
  position = dragFrom = null;
  show();
}
addEventListener("pointercancel", forget);
addEventListener("keydown", forget);
document.documentElement.addEventListener("pointerleave", () => dragFrom === null && forget());

// The end of a drag is not a click on the row.
area.addEventListener("click", (event) => hasDragged && event.stopPropagation(), true);

// A name that is cut short can be read in full.
area.addEventListener("pointerover", ({ target }) => {
  if (target.matches(".clip") && target.scrollWidth > target.clientWidth) target.title = target.textContent;
});

addEventListener("scroll", show, { passive: true });
onDraw(show);
