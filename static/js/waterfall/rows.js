// The rows: which are collapsed, which has the focus, and which is selected. All of it outlasts a redraw.
import { address, go, onDraw, pane, steps } from "./address.js";

const trace = document.querySelector(".trace");
const choices = new Map(); // for a row's id, whether the reader wants it expanded
let activeId = null;
let anchor = null;
let errorInside = null; // the id of a row that is being loaded to find its next error

const allRows = () => [...steps.querySelectorAll("[aria-level]")];
export const visibleRows = () => allRows().filter((row) => !row.hidden);
export const activeRow = () => steps.querySelector("[aria-level][tabindex='0']");
const levelOf = (row) => Number(row.ariaLevel);
const topOf = (row) => row.getBoundingClientRect().top;
const isLoaded = (row) => Number(row.nextElementSibling?.ariaLevel) > levelOf(row);
export const parentOf = (row) => allRows().findLast((above) => levelOf(above) < levelOf(row) && isBefore(above, row));
const isBefore = (one, other) => one.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;

/** With no step in the address, the server has chosen one, and the pane says which. */
function selectedRow() {
  if (pane.hidden) return null;
  const step = address().get("step") ?? pane.querySelector("header")?.dataset.step;
  const own = allRows().filter((row) => step !== undefined && row.dataset.step === step);
  return own.find((row) => row.dataset.attempt === address().get("attempt")) ?? own[0];
}

function refresh() {
  const selected = selectedRow();
  let collapsedAt = Infinity;
  for (const row of allRows()) {
    row.hidden = levelOf(row) > collapsedAt;
    if (row.hasAttribute("data-on-demand") && !choices.has(row.id)) choices.set(row.id, true);
    if (row.ariaExpanded) row.ariaExpanded = isLoaded(row) && choices.get(row.id) !== false;
    if (!row.hidden) collapsedAt = row.ariaExpanded === "false" ? levelOf(row) : Infinity;
    row.ariaSelected = row === selected;
    row.ariaBusy = choices.get(row.id) === true && row.ariaExpanded === "false";
    row.tabIndex = -1;
  }
  const active = [document.getElementById(activeId), selected, allRows()[0]].find((row) => row && !row.hidden);
  active.tabIndex = 0;
}

export function expand(row, isExpanded) {
  if (!row.ariaExpanded) return;
  choices.set(row.id, isExpanded);
  refresh();
  if (isExpanded && !isLoaded(row)) go({}, steps);
}

function select(query) {
  const chosen = Object.fromEntries(["step", "attempt", "tab", "cursor"].map((name) => [name, query[name] || null]));
  pane.hidden = false;
  trace.classList.add("is-raised");
  go({ ...chosen, step: query.step }, pane);
  refresh();
  if (!selectedRow()) go({}, steps);
}

/** Show a row's detail. A group has none, and opens instead. */
export function open(row) {
  if (row.dataset.step === undefined) return expand(row, row.ariaExpanded === "false");
  // Whoever is reading inputs wants the next step's too.
  select({ ...row.dataset, tab: address().get("tab") === "input" ? "input" : null });
  row.scrollIntoView({ block: "nearest" }); // on a narrow screen the pane has just risen over it
}

export function closePane() {
  if (pane.contains(document.activeElement)) activeRow().focus();
  pane.hidden = true;
  go({ step: null, attempt: null, tab: null, cursor: null });
  refresh();
}

/** Rows that hide an error are opened on the way, which may mean waiting for the server. */
export function nextError(from = activeRow()) {
  const rows = visibleRows();
  const start = rows.indexOf(from);
  const hidesError = (row) => row.hasAttribute("data-holds-error") && row.ariaExpanded === "false";
  const isTarget = (row) => row.hasAttribute("data-error") || hidesError(row);
  const row = hidesError(from) ? from : [...rows.slice(start + 1), ...rows.slice(0, start + 1)].find(isTarget);
  if (!row) return;
  row.focus();
  if (row.hasAttribute("data-error") && !(row === from && hidesError(row))) return open(row);
  expand(row, true);
  if (isLoaded(row)) nextError(row);
  else errorInside = row.id;
}

steps.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.formData.set("open", [...choices.keys()].filter((id) => choices.get(id)).join(" "));
  detail.formData.set("focus", document.getElementById(activeId)?.dataset.step ?? "");
});

steps.addEventListener("focusin", ({ target }) => {
  if (!target.ariaLevel) return;
  activeRow()?.setAttribute("tabindex", -1);
  [activeId, target.tabIndex] = [target.id, 0];
});

steps.addEventListener("click", ({ target }) => {
  const row = target.closest("[aria-level]");
  if (!row || target.closest("a")) return;
  if (row.ariaExpanded && target.closest(".twist")) expand(row, row.ariaExpanded === "false");
  else open(row);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-select]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  select(Object.fromEntries(new URLSearchParams(link.search)));
});

pane.addEventListener("htmx:afterSwap", refresh);

// Rows that arrive above the top of the window must not move those in it.
document.getElementById("run").addEventListener("htmx:beforeSwap", () => {
  const rows = visibleRows();
  const first = topOf(rows[0]) < 0 && rows.find((row) => topOf(row) >= 0);
  anchor = first && { id: first.id, top: topOf(first) };
});

onDraw(() => {
  refresh();
  const anchored = anchor && document.getElementById(anchor.id);
  if (anchored) scrollBy(0, topOf(anchored) - anchor.top);
  const row = document.getElementById(errorInside);
  if (!row || !isLoaded(row)) return;
  errorInside = null;
  nextError(row);
});

// A long run opens with its selected step in view.
const selected = selectedRow();
if (selected && selected.getBoundingClientRect().bottom > innerHeight) {
  trace.classList.add("is-raised");
  selected.scrollIntoView({ block: "center" });
}
