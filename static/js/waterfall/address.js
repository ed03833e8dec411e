// The URL holds the view. Every request for a part of the page, a poll included, is made from it as it is sent.
export const steps = document.querySelector(".trace-steps");
export const pane = document.getElementById("pane");

export const address = () => new URLSearchParams(location.search);

/** Change these parameters, leaving out those that are null, and have this part of the page drawn again. */
export function go(changes, part) {
  const query = address();
  for (const [name, value] of Object.entries(changes)) value === null ? query.delete(name) : query.set(name, value);
  history.replaceState(history.state, "", `${location.pathname}${query.size ? "?" : ""}${query}`);
  if (part) htmx.trigger(part, "redraw");
}

for (const part of [steps, pane]) {
  part.addEventListener("htmx:configRequest", ({ detail }) => {
    for (const [name, value] of address()) detail.formData.set(name, value);
  });
}

/** Call this now, and whenever the waterfall has been drawn again. */
export function onDraw(callback) {
  const run = document.getElementById("run");
  run.addEventListener("htmx:afterSwap", ({ target, detail }) => target === run && detail.xhr && callback());
  callback();
}
