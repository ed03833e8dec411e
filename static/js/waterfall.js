// Moving through the waterfall by keyboard.
const MOVES = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

document.addEventListener("keydown", (event) => {
  const row = event.target.closest("[role=row][aria-level]");
  if (!row || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter") row.click();
  if (event.key in MOVES) {
    const rows = [...row.parentElement.querySelectorAll("[aria-level]")];
    rows[rows.indexOf(row) + MOVES[event.key]]?.focus();
    event.preventDefault();
  }
});
