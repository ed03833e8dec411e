// The JSON viewer: find, the raw text, and copying a value or its path. Values are read from the text on the page and
// never parsed as numbers, so long integers stay exact.
import { copy } from "./controls.js";

const LINES = "summary, div:not(.json-children)";
const MOST_MARKS = 500;
const current = new WeakMap(); // for each viewer, the line that its copy buttons are about
const searches = new WeakMap();

const nodeOf = (line) => (line.matches("summary") ? line.parentElement : line);
const headOf = (node) => (node.matches("details") ? node.firstElementChild : node);
const parentOf = (node) => (node.parentElement.matches(".json-children") ? node.parentElement.parentElement : null);
const keyOf = (node) => headOf(node).querySelector(".json-key")?.textContent.slice(0, -2);
const lineAt = (element) => (element.matches?.(".json-tree *") && element.closest(`.json-tree :is(${LINES})`)) || null;

function pathOf(node) {
  const parent = parentOf(node);
  if (!parent) return "";
  const [above, key] = [pathOf(parent), keyOf(node)];
  if (!/^"[A-Za-z_]\w*"$/.test(key ?? "")) return `${above}[${key ?? [...node.parentElement.children].indexOf(node)}]`;
  return `${above}${above && "."}${key.slice(1, -1)}`;
}

function jsonOf(node, indent = "") {
  if (!node.matches("details")) return node.lastChild.textContent;
  const members = [...node.lastElementChild.children].map((child) => {
    const key = keyOf(child);
    return `${indent}  ${key ? `${key}: ` : ""}${jsonOf(child, `${indent}  `)}`;
  });
  const closing = node.lastChild.textContent;
  return `${closing === "}" ? "{" : "["}\n${members.join(",\n")}\n${indent}${closing}`;
}

/** A string is copied without its quotes and escapes. */
function valueOf(node) {
  const json = jsonOf(node);
  return json.startsWith('"') ? JSON.parse(json) : json;
}

function pointAt(line) {
  const viewer = line.closest(".json");
  const tools = viewer.querySelector(".json-line-tools");
  const path = pathOf(nodeOf(line));
  current.get(viewer)?.classList.remove("json-current");
  current.set(viewer, line);
  line.classList.add("json-current");
  Object.assign(tools.firstElementChild, { hidden: !path, title: `Copy path: ${path}` });
  tools.hidden = false;
  tools.style.top = `${line.getBoundingClientRect().top - tools.parentElement.getBoundingClientRect().top}px`;
}

function showRaw(viewer, isRaw) {
  viewer.querySelector("[data-json-raw]").ariaPressed = viewer.classList.toggle("is-raw", isRaw);
}

function find(viewer, text) {
  for (const marked of viewer.querySelectorAll(".json-match")) marked.classList.remove("json-match");
  const parts = text ? [...viewer.querySelectorAll(".json-key, .json-string, .json-scalar")] : [];
  const matches = parts.filter((part) => part.textContent.toLowerCase().includes(text.toLowerCase()));
  for (const match of matches.slice(0, MOST_MARKS)) match.classList.add("json-match");
  searches.set(viewer, { matches, index: -1 });
  viewer.querySelector("output").value = text ? "No match" : "";
  goToMatch(viewer, 1);
}

function goToMatch(viewer, step) {
  const search = searches.get(viewer);
  if (!search?.matches.length) return;
  search.index = (search.index + step + search.matches.length) % search.matches.length;
  const match = search.matches[search.index];
  const line = lineAt(match);
  match.classList.add("json-match");
  showRaw(viewer, false);
  for (let node = parentOf(nodeOf(line)); node; node = parentOf(node)) node.open = true;
  viewer.querySelector("output").value = `${search.index + 1} of ${search.matches.length}`;
  pointAt(line);
  line.scrollIntoView({ block: "nearest" });
}

function lineAfter(node) {
  if (node.open) return node.lastElementChild.firstElementChild;
  while (node && !(parentOf(node) && node.nextElementSibling)) node = parentOf(node);
  return node?.nextElementSibling;
}

function lineBefore(node) {
  let before = node.previousElementSibling;
  while (before?.open) before = before.lastElementChild.lastElementChild;
  return before ?? parentOf(node);
}

// Each gives the node to move to, if any.
const MOVES = {
  ArrowDown: lineAfter,
  ArrowUp: lineBefore,
  ArrowRight: (node) => (node.open === false ? void (node.open = true) : node.open ? lineAfter(node) : null),
  ArrowLeft: (node) => (node.open ? void (node.open = false) : parentOf(node)),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Enter" && target.matches("[data-json-find]")) goToMatch(target.closest(".json"), event.shiftKey ? -1 : 1);
  const tree = target.closest(".json-tree");
  if (!tree || !(key in MOVES) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const from = lineAt(target);
  const node = from ? MOVES[key](nodeOf(from)) : tree.firstElementChild;
  if (node) Object.assign(headOf(node), { tabIndex: -1 }).focus();
});

document.addEventListener("input", ({ target }) => target.matches("[data-json-find]") && find(target.closest(".json"), target.value));

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => lineAt(target) && pointAt(lineAt(target)));
}

document.addEventListener("click", async ({ target }) => {
  const [viewer, button] = [target.closest(".json"), target.closest("button")];
  if (button?.matches("[data-json-raw]")) showRaw(viewer);
  if (!button?.dataset.jsonCopy) return;
  await copy(button, (button.dataset.jsonCopy === "path" ? pathOf : valueOf)(nodeOf(current.get(viewer))));
});
