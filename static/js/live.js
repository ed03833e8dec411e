// Live updates: elements marked data-live poll. Nothing moves under the reader.
const pollerOf = ({ detail }) => detail.requestConfig.elt.closest("[data-live]");
let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => setTimeout(() => (isPressing = false)));

document.addEventListener("htmx:configRequest", (event) => {
  if (!event.detail.elt.matches("[data-live]")) return;
  if (document.hidden || document.documentElement.hasAttribute("data-paused")) event.preventDefault();
  event.detail.headers["X-Open-Rows"] = [...document.querySelectorAll("tr[data-open]")].slice(0, 200).map((row) => row.id).join(" ");
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const poller = pollerOf(event);
  const { detail } = event;
  if (!poller || !detail.shouldSwap) return;
  if (poller.dataset.live === "rows") {
    const fresh = new DOMParser().parseFromString(detail.serverResponse, "text/html");
    detail.shouldSwap = !updateInPlace(detail.target, fresh);
  } else if (isPressing || isSelectingIn(detail.target)) {
    detail.shouldSwap = false;
  }
});

function isSelectingIn(element) {
  const selection = getSelection();
  return !selection.isCollapsed && element.contains(selection.anchorNode);
}

/** Refresh the rows on screen where they stand, and offer the new ones. False if the list must be replaced. */
function updateInPlace(results, fresh) {
  const table = results.querySelector("table:not([hidden])");
  if (!table && fresh.querySelector(".empty h2")?.textContent !== results.querySelector(".empty h2")?.textContent) return false;

  for (const part of fresh.querySelectorAll("[data-refresh]")) update(document.getElementById(part.id), part);
  for (const row of fresh.querySelectorAll("tbody > tr")) {
    const shown = document.getElementById(row.id);
    shown?.toggleAttribute("data-open", row.hasAttribute("data-open"));
    if (shown) [...row.cells].forEach((cell, index) => update(shown.cells[index], cell));
  }

  const rows = [...fresh.querySelectorAll("#rows > tr")];
  const count = rows.filter((row) => !document.getElementById(row.id)).length;
  const offer = results.querySelector(".newer");
  const isMore = count === rows.length && fresh.querySelector("#more a");
  offer.hidden = count === 0;
  offer.querySelector("span").textContent = `${count}${isMore ? "+" : ""} new ${table?.dataset.noun}${count === 1 ? "" : "s"}`;
  return true;
}

function update(shown, fresh) {
  if (shown.querySelector("[aria-expanded=true]")) return;
  if (!shown.isEqualNode(fresh) && !isPressing && !isSelectingIn(shown) && !shown.contains(document.activeElement)) shown.replaceWith(fresh);
}
