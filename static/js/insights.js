// The Insights page: running and cancelling, and keeping the address and the saved query's state in step.
import { copy } from "./controls.js";
import { report } from "./failures.js";
import { clearMark, editor, field, insert, keep, pointAt } from "./insights/editor.js";

const byId = (id) => document.getElementById(id);
const [form, results, cancelButton] = ["query", "results", "cancel"].map(byId);
let running; // the token and text of the query in hand

function run() {
  if (running) return;
  editor.completer.detach();
  if (field.value.trim()) htmx.trigger(form, "run");
  else editor.focus();
}

function showRunning(query) {
  clearInterval(running?.clock);
  running = query;
  if (!query && document.activeElement === cancelButton) editor.focus();
  results.inert = form.toggleAttribute("data-running", Boolean(query));
  byId("run").ariaDisabled = String(Boolean(query));
  byId("elapsed").textContent = "";
}

function cancel() {
  if (!running) return;
  const body = new URLSearchParams({ token: running.token });
  const headers = JSON.parse(byId("workbench").getAttribute("hx-headers"));
  fetch(cancelButton.dataset.url, { method: "POST", body, headers, keepalive: true }).catch(() => report("Stepwell cannot be reached."));
}

form.addEventListener("htmx:configRequest", ({ detail }) => {
  const began = Date.now();
  const token = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const clock = setInterval(() => (byId("elapsed").textContent = `${Math.round((Date.now() - began) / 1000)}s`), 1000);
  detail.parameters.token = token;
  clearMark();
  showRunning({ token, clock, sql: field.value });
});

form.addEventListener("htmx:afterRequest", () => {
  const isUnchanged = running.sql === field.value;
  showRunning(null);
  const place = results.querySelector("[data-position]");
  if (place && isUnchanged) pointAt(Number(place.dataset.position));
  if (place && !isUnchanged) place.disabled = true;
  byId("announcement").textContent = results.querySelector("[data-announce]")?.textContent ?? "";
});

function showEdited() {
  const { sql, chart } = byId("heading").dataset;
  if (sql !== undefined) byId("edited").hidden = sql === field.value && chart === form.elements.chart.value;
}

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== results && target !== byId("heading")) return;
  if (target !== results && document.activeElement === document.body) byId("update-button").focus(); // its dialog has gone
  const view = results.querySelector("[data-address]")?.dataset.address;
  keep(byId("heading").dataset.path + (view ?? ""));
  showEdited();
});

editor.on("change", () => {
  showEdited();
  results.querySelector("[data-position]")?.toggleAttribute("disabled", true);
});

function openCell(button) {
  const cell = button.parentElement;
  const row = cell.parentElement.cells[0].textContent;
  htmx.ajax("GET", `${button.closest("[data-cells]").dataset.cells}${row}/${cell.cellIndex}/`, "#cell [data-fetched]");
}

function showPanel(tab) {
  for (const one of tab.parentElement.children) {
    Object.assign(one, { ariaSelected: String(one === tab), tabIndex: one === tab ? 0 : -1 });
    byId(one.getAttribute("aria-controls")).hidden = one !== tab;
  }
  sessionStorage.insightsPanel = tab.id;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.id === "run") run();
  if (button === cancelButton) cancel();
  if (button?.id === "copy-link") copy(button, new URL(`${button.dataset.url}?${new URLSearchParams({ sql: field.value })}`, location).href);
  if (button?.dataset.insert) insert(button.dataset.insert);
  if (button?.dataset.position) pointAt(Number(button.dataset.position));
  if (button?.matches("[data-cell]")) openCell(button);
  if (button?.role === "tab") showPanel(button);
});

// On the way down, since the editor keeps the keys that it knows.
document.addEventListener(
  "keydown",
  (event) => {
    const step = event.target.role === "tab" && { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (step) {
      const tabs = [...event.target.parentElement.children];
      const next = tabs.at((tabs.indexOf(event.target) + step) % tabs.length);
      showPanel(next);
      next.focus();
    } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.target.closest("a, dialog")) {
      event.preventDefault();
      event.stopPropagation();
      run();
    }
  },
  { capture: true },
);

addEventListener("pagehide", cancel);

if (/Mac|iPhone|iPad/.test(navigator.platform)) byId("run-key").textContent = "⌘";
showPanel(byId(sessionStorage.insightsPanel) ?? document.querySelector("[role=tab]"));
showEdited();
// Only the text of a saved query or a template runs unasked.
addEventListener("load", () => (form.dataset.stored === field.value ? run() : field.value || editor.focus()));
