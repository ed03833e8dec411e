// Copy buttons, dialogs, rows that follow their link, and forms that are sent once.
document.addEventListener("click", async ({ target }) => {
  const copier = target.closest("[data-copy]");
  const source = copier?.closest("[data-copy-scope]").querySelector("[data-copy-source]");
  // A page has no clipboard over plain HTTP, except on loopback.
  if (source) navigator.clipboard ? await copy(copier, source.textContent) : getSelection().selectAllChildren(source);
  const opener = target.closest("[data-open-dialog]");
  if (opener) openDialog(opener.dataset);
  if (!target.closest("a, button, label") && getSelection().isCollapsed) target.closest("tr")?.querySelector("[data-row-link]")?.click();
});

export async function copy(button, text) {
  await navigator.clipboard.writeText(text);
  button.toggleAttribute("data-copied", true);
  setTimeout(() => button.removeAttribute("data-copied"), 1200);
}

/** The rows of a table share one dialog, so their buttons say where it posts and what it is about. */
function openDialog({ openDialog: id, action, subject }) {
  const dialog = document.getElementById(id);
  if (action) dialog.querySelector("form").action = action;
  if (subject) dialog.querySelector("[data-subject]").textContent = subject;
  dialog.showModal();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || event.submitter?.formMethod === "dialog" || form.hasAttribute("data-download")) return;
  if (form.hasAttribute("data-sent")) event.preventDefault();
  form.toggleAttribute("data-sent", true);
});

addEventListener("pageshow", () => document.querySelectorAll("[data-sent]").forEach((form) => form.removeAttribute("data-sent")));
