// htmx ignores a request that fails. Say so once, here, and leave the old data on the page with its age.
const banner = document.getElementById("request-failed");
let answeredAt = new Date();
let failed;

/** The banner stays until the same `part` has been mended. */
export function report(cause, part = "request") {
  failed = part;
  banner.querySelector("p").textContent = `${cause} This page is as of ${answeredAt.toLocaleTimeString()}.`;
  banner.hidden = false;
}

export function mended(part) {
  if (failed === part) banner.hidden = true;
}

const isJson = (xhr) => xhr.getResponseHeader("content-type") === "application/json";

document.addEventListener("htmx:sendError", () => report("Stepwell cannot be reached."));
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  report(isJson(xhr) ? JSON.parse(xhr.responseText).error : `Stepwell answered HTTP ${xhr.status}.`);
});
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  // A refused filter comes back as results that explain it.
  if (detail.xhr.status === 400 && !isJson(detail.xhr)) Object.assign(detail, { shouldSwap: true, isError: false });
  if (detail.isError) return;
  answeredAt = new Date();
  mended("request");
});
