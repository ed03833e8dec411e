// Ticking runs, and the bar that acts on them. A new filter draws both afresh, so nothing stays selected unseen.
const boxes = () => [...document.querySelectorAll("#rows [data-tick]")];
let lastTicked;

function show(bar, isAll = false) {
  const ticked = boxes().filter((box) => box.checked);
  const offer = bar.querySelector("[data-select-all]");
  const every = document.querySelector("[data-tick-all]");
  Object.assign(every, { checked: ticked.length === boxes().length, indeterminate: ticked.length > 0 && ticked.length < boxes().length });
  Object.assign(bar.elements.runs, { value: ticked.map((box) => box.value).join(" "), disabled: isAll });
  bar.hidden = ticked.length === 0;
  offer.hidden = isAll;
  const matching = `${offer.dataset.count ?? ""} matching`.trim();
  offer.textContent = `Select all ${matching}`;
  bar.querySelector("[data-selected]").textContent = isAll ? `All ${matching} selected` : `${ticked.length.toLocaleString("en")} selected`;
}

async function count(bar) {
  const offer = bar.querySelector("[data-select-all]");
  const answer = await fetch(offer.dataset.countUrl).catch(() => null);
  if (!answer?.ok) return; // the confirmation has the exact number
  offer.dataset.count = await answer.text();
  if (bar.isConnected) show(bar, bar.elements.runs.disabled);
}

document.addEventListener("click", ({ target, shiftKey }) => {
  const control = target.closest("[data-tick], [data-tick-all], [data-select-all], [data-select-none]");
  if (!control) return;
  const bar = document.querySelector("[data-selection]");
  const isAll = control.matches("[data-select-all]");
  let reached = boxes();
  if (control.matches("[data-tick]")) {
    const ends = [control, shiftKey && lastTicked?.isConnected ? lastTicked : control].map((box) => reached.indexOf(box));
    reached = reached.slice(Math.min(...ends), Math.max(...ends) + 1);
    lastTicked = control;
  }
  const isTicked = control.checked ?? isAll;
  for (const box of reached) box.checked = isTicked;
  if (bar.hidden && isTicked) count(bar);
  show(bar, isAll);
  if (isAll) bar.querySelector("[name=verb]").focus();
});

// Rows that are loaded under "all matching" are among them.
document.addEventListener("htmx:afterSwap", () => {
  if (document.querySelector("[data-selection] [name=runs]:disabled")) for (const box of boxes()) box.checked = true;
});
