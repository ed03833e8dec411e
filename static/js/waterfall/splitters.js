// The widths of the name column and the pane: dragged or set with the arrow keys, remembered, and reset by a double click.
const trace = document.querySelector(".trace");
// For each: what is resized, and which way from its splitter it grows. The stylesheet sets the limits.
const PARTS = { name: [".axis > :first-child", 1], pane: [".pane", -1] };
const ARROWS = { ArrowLeft: -16, ArrowRight: 16 };

for (const splitter of document.querySelectorAll(".splitter")) {
  const part = splitter.dataset.resizes;
  const [selector, direction] = PARTS[part];
  const [property, stored] = [`--${part}-width`, `${part}Width`];
  const width = () => trace.querySelector(selector).offsetWidth;
  let grabbed = null;

  function apply() {
    trace.style.setProperty(property, localStorage[stored] ? `${localStorage[stored]}px` : "");
    Object.assign(splitter, { ariaValueMax: trace.offsetWidth, ariaValueNow: width() });
  }
  function resize(from, distance) {
    localStorage[stored] = Math.max(1, from + direction * distance);
    apply();
  }

  splitter.addEventListener("pointerdown", ({ x, pointerId }) => {
    grabbed = { x, width: width() };
    splitter.setPointerCapture(pointerId);
  });
  splitter.addEventListener("pointermove", ({ x }) => grabbed && resize(grabbed.width, x - grabbed.x));
  splitter.addEventListener("lostpointercapture", () => (grabbed = null));
  splitter.addEventListener("keydown", ({ key, shiftKey }) => key in ARROWS && !shiftKey && resize(width(), ARROWS[key]));
  splitter.addEventListener("dblclick", () => {
    localStorage.removeItem(stored);
    apply();
  });
  apply();
}
