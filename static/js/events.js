// Events: rows that open in place, and copying an event.
document.addEventListener("click", ({ target }) => {
  const expander = target.closest("[data-expand]");
  if (expander) toggleRow(expander);
  const copier = target.closest("[data-copy-from]");
  if (copier) copyFrom(copier);
});

function toggleRow(expander) {
  const row = expander.closest("tr");
  const wasOpen = expander.ariaExpanded === "true";
  expander.ariaExpanded = String(!wasOpen);
  if (wasOpen) return row.nextElementSibling.remove();
  const expansion = Object.assign(document.createElement("tr"), { className: "expansion" });
  const cell = expansion.insertCell();
  cell.append(Object.assign(document.createElement("p"), { className: "muted", textContent: "Loading…" }));
  row.after(expansion);
  spanColumns();
  htmx.ajax("GET", expander.dataset.expand, { source: cell, target: cell });
}

/** Spanning a hidden column would make the table lay out room for it. */
function spanColumns() {
  for (const row of document.querySelectorAll(".expansion")) {
    row.cells[0].colSpan = [...row.previousElementSibling.cells].filter((cell) => cell.offsetWidth).length;
  }
}
addEventListener("resize", spanColumns);

/** The text is fetched, since HTML would change its line ends. Safari lets only a promise outlast the click. */
async function copyFrom(button) {
  const text = fetch(button.dataset.copyFrom).then(async (response) => {
    if (!response.ok) throw new Error(`Stepwell answered HTTP ${response.status}.`);
    return new Blob([await response.text()], { type: "text/plain" });
  });
  const status = document.getElementById("copied");
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    Object.assign(status, { className: "unseen", textContent: "Copied" });
    button.toggleAttribute("data-copied", true);
    setTimeout(() => button.removeAttribute("data-copied"), 1200);
  } catch (error) {
    Object.assign(status, { className: "notice failed", textContent: `Nothing was copied. ${error.message}` });
  }
}
