// What the keys and the toolbar do.
import { go, steps } from "./address.js";
import { activeRow, closePane, expand, nextError, open, parentOf, visibleRows } from "./rows.js";
import { pan, resetZoom, toggleScale, zoomBy } from "./zoom.js";

function move(count) {
  const rows = visibleRows();
  const from = activeRow();
  (from === document.activeElement ? rows[rows.indexOf(from) + count] : from)?.focus();
}

const commands = {
  closePane,
  resetZoom,
  toggleScale,
  zoomIn: () => zoomBy(2, activeRow()),
  zoomOut: () => zoomBy(0.5, activeRow()),
};

// These work anywhere on the page, unless the reader has turned them off.
const SINGLE_KEYS = {
  j: () => move(1),
  k: () => move(-1),
  e: () => nextError(),
  "+": commands.zoomIn,
  "=": commands.zoomIn,
  "-": commands.zoomOut,
  0: resetZoom,
  "?": () => document.getElementById("keys").showModal(),
};
const ROW_KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  Home: () => visibleRows()[0].focus(),
  End: () => visibleRows().at(-1).focus(),
  ArrowLeft: (row) => (row.ariaExpanded === "true" ? expand(row, false) : parentOf(row)?.focus()),
  ArrowRight: (row) => (row.ariaExpanded === "true" ? move(1) : expand(row, true)),
  Enter: open,
};
const PAN_KEYS = { ArrowLeft: () => pan(-0.25), ArrowRight: () => pan(0.25) };

function commandFor({ key, target, shiftKey }) {
  if (key === "Escape") return document.querySelector(":popover-open") ? null : closePane;
  if (shiftKey && key in PAN_KEYS) return getSelection().isCollapsed ? PAN_KEYS[key] : null;
  return (target.ariaLevel && ROW_KEYS[key]) || (localStorage.shortcuts !== "off" && SINGLE_KEYS[key]);
}

document.addEventListener("keydown", (event) => {
  const isTaken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
  const command = !isTaken && !event.target.closest("input, textarea, select, dialog") && commandFor(event);
  if (!command) return;
  event.preventDefault();
  command(event.target);
});

document.addEventListener("click", ({ target }) => commands[target.closest("[data-command]")?.dataset.command]?.());

const singleKeys = document.getElementById("single-keys");
singleKeys.checked = localStorage.shortcuts !== "off";
singleKeys.addEventListener("change", () => (localStorage.shortcuts = singleKeys.checked ? "on" : "off"));

let typing;
document.getElementById("find-step").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => go({ find: target.value.trim() || null }, steps), 300);
});
