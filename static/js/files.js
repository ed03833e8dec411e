// Files are sent as soon as they are chosen, or dropped anywhere on the page.
const form = document.querySelector("#import");
const chooser = form.elements.files;
const [status, bar, stopped] = ["[role=status]", "progress", "#stopped"].map((one) => form.querySelector(one));
const invitation = status.textContent;

const INTERRUPTED =
  "The import was interrupted. Some runs may be missing or incomplete until you import the same files again. Nothing is stored twice.";

function stop(message) {
  stopped.querySelector("p").textContent = message;
  stopped.hidden = !message;
  status.textContent = invitation;
  form.ariaBusy = null;
  form.removeAttribute("data-sent");
  form.reset(); // so that the same file can be chosen again
}

// The server could say the same only after all had been sent.
function refusal(files, folder) {
  const { mostFiles, mostMib } = form.dataset;
  const large = files.find((file) => file.size > mostMib * 2 ** 20);
  if (folder) return `${folder.name} is a folder. Drop the files that are in it.`;
  if (large) return `${large.name} is larger than the limit of ${mostMib} MiB. Use the command below.`;
  if (files.length > mostFiles) return `That is ${files.length} files, and the limit is ${mostFiles}. Use the command below.`;
}

function send(folder) {
  if (!chooser.files.length) return;
  const refused = refusal([...chooser.files], folder);
  form.querySelector("#outcome").hidden = stopped.hidden = true;
  if (refused) return stop(`${refused} Nothing was imported.`);
  form.ariaBusy = "true";
  showSent(0);
  form.requestSubmit();
}

function showSent(share) {
  status.textContent = share < 1 ? "Sending…" : "Checking and storing. A large file can take a few minutes.";
  if (share < 1) bar.value = share;
  else bar.removeAttribute("value");
}

form.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => {
  xhr.upload.addEventListener("progress", ({ loaded, total }) => showSent(loaded / total));
  xhr.addEventListener("readystatechange", () => {
    if (xhr.readyState === xhr.DONE) stop(xhr.status === 0 || xhr.status >= 500 ? INTERRUPTED : "");
  });
});

chooser.addEventListener("change", () => send());
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.toggleAttribute("data-dragging", type === "dragover");
    if (type !== "drop" || form.ariaBusy) return;
    chooser.files = event.dataTransfer.files;
    send([...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory));
  });
}
