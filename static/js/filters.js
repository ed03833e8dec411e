// The filter bar: short URLs, one kind of time range at once, and menus that close.
const form = document.querySelector("[data-filters]");

form?.addEventListener("input", ({ target }) => {
  if (target.name === "last") form.elements.since.value = form.elements.until.value = "";
  if (target.type === "datetime-local") form.elements.last.forEach((preset) => (preset.checked = false));
  // Choices are places to go Back to; each pause in typing is not.
  const isTyping = ["search", "text"].includes(target.type);
  form.setAttribute("hx-push-url", String(!isTyping));
  form.setAttribute("hx-replace-url", String(isTyping));
});

form?.addEventListener("htmx:configRequest", ({ detail: { formData } }) => {
  for (const [name, value] of [...formData]) if (value === "" || (name === "last" && value === "24h")) formData.delete(name);
});

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".dropdown[open]")) if (!menu.contains(except)) menu.open = false;
}
document.addEventListener("click", ({ target }) => closeMenus(target));
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));
