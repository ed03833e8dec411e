// Files are sent as soon as they are chosen, or dropped anywhere on the page.
const form = document.querySelector("#import");
const chooser = form.elements.files;
const status = form.querySelector("[data-busy]");

function send() {
  if (!chooser.files.length) return;
  form.setAttribute("aria-busy", "true");
  status.textContent = status.dataset.busy;
  form.requestSubmit();
}

chooser.addEventListener("change", send);
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.toggleAttribute("data-dragging", type === "dragover");
    if (type !== "drop" || form.ariaBusy) return;
    chooser.files = event.dataTransfer.files;
    send();
  });
}
