// Live updates: elements marked data-live poll. Nothing moves under the reader.
const pollerOf = ({ detail }) => detail.requestConfig.elt.closest("[data-live]");
const [askedAt, restsUntil] = [new WeakMap(), new WeakMap()];
let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => setTimeout(() => (isPressing = false)));

document.addEventListener("htmx:configRequest", (event) => {
  if (!event.detail.elt.matches("[data-live]")) return;
  const isUnseen = document.hidden || event.detail.elt.closest("details:not([open])");
  const isResting = performance.now() < restsUntil.get(event.detail.elt);
  if (isUnseen || isResting || document.documentElement.hasAttribute("data-paused")) return event.preventDefault();
  askedAt.set(event.detail.elt, performance.now());
  // A header has room for only so many, so take those nearest to the screen.
  const open = [...document.querySelectorAll("tr[data-open]")].map((row) => [Math.abs(row.getBoundingClientRect().top), row.id]);
  event.detail.headers["X-Open-Rows"] = open.sort(([one], [other]) => one - other).slice(0, 200).map(([, id]) => id).join(" ");
});

// A slow search that is left open must not keep the database busy, so it rests three times as long as it took.
document.addEventListener("htmx:afterRequest", ({ detail: { elt } }) => {
  if (askedAt.has(elt)) restsUntil.set(elt, performance.now() + 3 * (performance.now() - askedAt.get(elt)));
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const poller = pollerOf(event);
  const { detail } = event;
  if (!poller || !detail.shouldSwap) return;
  const fresh = () => new DOMParser().parseFromString(detail.serverResponse, "text/html");
  if (poller.dataset.live === "rows") {
    detail.shouldSwap = !updateInPlace(detail.target, fresh());
  } else if (poller.dataset.live === "parts") {
    detail.shouldSwap = false;
    updateParts(fresh());
  } else if (isInUse(detail.target)) {
    detail.shouldSwap = false;
  } else {
    // htmx itself gives the focus back only to an element with an id.
    const refocus = heldFocus(detail.target);
    if (refocus) queueMicrotask(() => document.activeElement === document.body && refocus(detail.target));
  }
});

// In a list ranked by figures that change, a row may have slipped from one page to the next.
document.addEventListener("htmx:afterSwap", () => {
  for (const row of document.querySelectorAll("[data-ranked] tr[id]")) if (document.getElementById(row.id) !== row) row.remove();
});

function isInUse(element) {
  const selection = getSelection();
  return isPressing || (!selection.isCollapsed && element.contains(selection.anchorNode));
}

/** If one of the element's links has the focus, a function that gives it to the link in the same place of another. */
function heldFocus(element) {
  const place = [...element.querySelectorAll("a")].indexOf(document.activeElement);
  return place < 0 ? null : (next) => [...next.querySelectorAll("a")].slice(0, place + 1).at(-1)?.focus({ preventScroll: true });
}

function updateParts(fresh) {
  for (const part of fresh.querySelectorAll("[data-refresh]")) {
    const shown = document.getElementById(part.id);
    if (!shown) continue;
    const refocus = heldFocus(shown);
    if (!refocus) update(shown, part);
    else if (!shown.isEqualNode(part) && !isInUse(shown)) {
      shown.replaceWith(part);
      refocus(part);
    }
  }
}

/** Refresh the rows on screen where they stand, and offer the new ones. False if the list must be replaced. */
function updateInPlace(results, fresh) {
  const table = results.querySelector("table:not([hidden])");
  if (!table && fresh.querySelector(".empty h2")?.textContent !== results.querySelector(".empty h2")?.textContent) return false;

  updateParts(fresh);
  for (const row of fresh.querySelectorAll("tbody > tr[id]")) {
    const shown = document.getElementById(row.id);
    shown?.toggleAttribute("data-open", row.hasAttribute("data-open"));
    if (shown) [...row.cells].forEach((cell, index) => update(shown.cells[index], cell));
  }

  const rows = [...fresh.querySelectorAll("#rows > tr")];
  const count = rows.filter((row) => !document.getElementById(row.id)).length;
  const offer = results.querySelector(".newer");
  const isMore = count === rows.length && fresh.querySelector("#more a");
  // A row that has climbed from a page not yet loaded is not new.
  offer.hidden = count === 0 || (table?.hasAttribute("data-ranked") && results.querySelector("#more a") !== null);
  offer.querySelector("span").textContent = `${count}${isMore ? "+" : ""} new ${table?.dataset.noun}${count === 1 ? "" : "s"}`;
  return true;
}

function update(shown, fresh) {
  if (shown.querySelector("[aria-expanded=true]")) return;
  if (!shown.isEqualNode(fresh) && !isInUse(shown) && !shown.contains(document.activeElement)) shown.replaceWith(fresh);
}
