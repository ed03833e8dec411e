// The filter bar: short URLs, one kind of time range at once, messages beside their fields, and menus that close.
const form = document.querySelector("[data-filters]");
const RANGE = ["last", "since", "until"];
const usual = form?.querySelector("[data-usual-last]")?.dataset.usualLast ?? "24h";

form?.addEventListener("input", ({ target }) => {
  const { since, until, last } = form.elements;
  if (target.name === "last") since.value = until.value = since.dataset.exact = until.dataset.exact = "";
  if (target.type === "datetime-local") {
    last.forEach((preset) => (preset.checked = !since.value && !until.value && preset.value === usual));
    target.dataset.exact = "";
  }
  // Choices are places to go Back to; each pause in typing is not.
  const isTyping = ["search", "text"].includes(target.type);
  form.setAttribute("hx-push-url", String(!isTyping));
  form.setAttribute("hx-replace-url", String(isTyping));
});

form?.addEventListener("htmx:configRequest", ({ target, detail: { formData } }) => {
  if (target !== form) return;
  // A link may bring a filter that has no field. It holds until its chip is removed.
  for (const [name, value] of new URLSearchParams(location.search)) if (name !== "cursor" && !form.elements.namedItem(name)) formData.append(name, value);
  // A time that has not been edited goes back as it came: its local form may name either of two hours.
  for (const { name, dataset } of form.querySelectorAll("[data-exact]")) if (dataset.exact) formData.set(name, dataset.exact);
  for (const [name, value] of [...formData]) if (value === "" || (name === "last" && value === usual)) formData.delete(name);
});

/** Each message comes with the results. Put it under its field, or under the closed menu that holds the field. */
function placeProblems() {
  for (const marked of form.querySelectorAll("[aria-invalid], [data-invalid]")) {
    for (const mark of ["aria-invalid", "aria-describedby", "data-invalid"]) marked.removeAttribute(mark);
  }
  form.querySelectorAll(".problem").forEach((copy) => copy.remove());
  for (const problem of document.querySelectorAll("#results > [data-problem-for]")) {
    const field = [...form.elements].findLast(({ name, type }) => name === problem.dataset.problemFor && type !== "hidden");
    if (!field) continue;
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", problem.id);
    const menu = field.closest(".dropdown");
    const shown = field.closest(".range") ?? menu?.querySelector("summary") ?? field;
    shown.toggleAttribute("data-invalid", true);
    if (menu) field.closest("label").after(Object.assign(problem.cloneNode(true), { id: "", role: null }));
    const left = shown.getBoundingClientRect().left - form.getBoundingClientRect().left;
    problem.style.marginLeft = "0";
    problem.style.marginLeft = `${Math.max(0, Math.min(left, form.clientWidth - problem.offsetWidth - 1))}px`;
  }
}
if (form) {
  placeProblems();
  document.addEventListener("htmx:afterSwap", placeProblems);
}

// The range belongs to the address, which changes without these links being drawn again.
for (const type of ["pointerover", "focusin", "click"]) {
  document.addEventListener(type, ({ target }) => {
    const link = target.closest?.("a[data-keeps-range]");
    if (link) link.search = new URLSearchParams([...new URLSearchParams(location.search)].filter(([name]) => RANGE.includes(name)));
  });
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".dropdown[open]")) if (!menu.contains(except)) menu.open = false;
}
document.addEventListener("click", ({ target }) => closeMenus(target));
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));
