// The JSON viewer's raw view.
document.addEventListener("click", ({ target }) => {
  const toggle = target.closest("[data-json-raw]");
  if (toggle) toggle.ariaPressed = toggle.closest(".json").classList.toggle("is-raw");
});
