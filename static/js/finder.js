// The search box in the top bar: a combobox whose options are links. Without a chosen one, Enter submits the form.
const finder = document.getElementById("finder");
const input = finder.elements.q;
const menu = document.getElementById("finder-menu");
let cameFrom;

const options = () => [...menu.querySelectorAll("[role=option]")];
const chosen = () => menu.querySelector("[aria-selected=true]");

function choose(option) {
  for (const one of options()) one.ariaSelected = String(one === option);
  if (option) input.setAttribute("aria-activedescendant", option.id);
  else input.removeAttribute("aria-activedescendant");
  option?.scrollIntoView({ block: "nearest" });
}

function show(isOpen) {
  menu.hidden = !isOpen;
  input.ariaExpanded = String(isOpen);
  choose(isOpen ? menu.querySelector("#suggested") : null);
}

document.addEventListener("keydown", (event) => {
  const isModified = event.ctrlKey || event.metaKey;
  const isTyping = event.target.isContentEditable || event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  const isSlash = event.key === "/" && !isModified && !isTyping && localStorage.shortcuts !== "off";
  if (!(isSlash || (isModified && event.key === "k")) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  input.focus();
  input.select();
});

input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (step && !menu.hidden) {
    const all = options();
    choose(all.at(chosen() ? (all.indexOf(chosen()) + step) % all.length : Math.min(step, 0)));
  } else if (event.key === "Enter" && chosen()) {
    chosen().click();
  } else if (event.key === "Escape") {
    input.blur();
    cameFrom?.focus();
  } else return;
  event.preventDefault();
  event.stopPropagation();
});

// What is on show was for the earlier text, so Enter must not follow it.
input.addEventListener("input", () => choose(null));
input.addEventListener("focus", ({ relatedTarget }) => (cameFrom = relatedTarget));
input.addEventListener("blur", () => show(false));
menu.addEventListener("mousedown", (event) => event.preventDefault());
menu.addEventListener("htmx:afterSwap", ({ detail }) => {
  show(document.activeElement === input);
  if (detail.requestConfig.parameters.q !== input.value) choose(null);
});
