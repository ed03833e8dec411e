// Disables every control that leads to an address which the reader's role does not open, so that no template need
// know about roles. It is only a courtesy: the server refuses them anyway.
const routes = JSON.parse(document.body.dataset.routes).map(([pattern, lacking]) => [new RegExp(`^/env/[^/]+/${pattern}$`), lacking]);
const CONTROLS = "a[href], button:enabled";

/** Where using the control leads, if anywhere. */
function addressOf(control) {
  const { action, openDialog } = control.dataset;
  const own = ["hx-post", "formaction", "href"].map((name) => control.getAttribute(name)).find(Boolean) ?? action;
  if (own) return own;
  if (openDialog) return postedTo(document.getElementById(openDialog)?.querySelector("form"));
  const isSubmit = control.type === "submit" && control.formMethod !== "dialog";
  return control.getAttribute("hx-get") ?? (isSubmit ? postedTo(control.form) : null);
}

const postedTo = (form) => form?.getAttribute("hx-post") ?? form?.getAttribute("action");

function disable(control) {
  const address = addressOf(control);
  const path = address && URL.parse(address, location.href)?.pathname;
  const lacking = path && routes.find(([pattern]) => pattern.test(path))?.[1];
  if (!lacking) return;
  control.title = `This needs the ${lacking}.`;
  if (control.matches("button")) return (control.disabled = true);
  control.removeAttribute("href");
  Object.assign(control, { role: "link", ariaDisabled: "true" });
}

function disableWithin(node) {
  if (node.matches?.(CONTROLS)) disable(node);
  node.querySelectorAll?.(CONTROLS).forEach(disable);
}

disableWithin(document.body);
new MutationObserver((changes) => changes.forEach(({ addedNodes }) => addedNodes.forEach(disableWithin))).observe(document.body, { childList: true, subtree: true });
