// A dialog whose content is fetched opens only once that has come, so that it never shows an earlier answer.
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.matches("dialog [data-fetched]")) target.closest("dialog").showModal();
});

// Not a submit button, which Enter in a field would press in place of the action's own.
document.addEventListener("click", ({ target }) => target.closest("[data-close-dialog]")?.closest("dialog").close());
