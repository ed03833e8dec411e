const form = document.querySelector("form");
const fields = document.querySelector("fieldset");
const progress = document.querySelector("#progress");
const decision = document.querySelector("#decision");
const problem = document.querySelector("#problem");

let expense;

async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`The app answered ${response.status}. Is Stepwell running?`);
  return response.json();
}

function show({ state, text }) {
  progress.querySelector(".waiting")?.classList.replace("waiting", "done");
  progress.append(Object.assign(document.createElement("li"), { className: state, textContent: text }));
  decision.hidden = state !== "waiting";
}

function finish(message = "") {
  problem.textContent = message;
  decision.hidden = true;
  fields.disabled = false;
}

function follow(claim) {
  const socket = new WebSocket(expense.socket);
  const stop = (message) => {
    socket.onclose = null;
    socket.close();
    finish(message);
  };
  socket.onopen = () => post(`/expenses/${expense.id}/submit`, claim).catch((error) => stop(error.message));
  socket.onclose = () => finish("The connection to Stepwell was lost.");
  socket.onmessage = (frame) => {
    const { data } = JSON.parse(frame.data);
    show(data);
    if (data.state === "paid" || data.state === "declined") stop();
  };
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  fields.disabled = true;
  problem.textContent = "";
  progress.replaceChildren();
  try {
    expense = await post("/expenses");
    follow({ purpose: form.purpose.value, amount: form.amount.valueAsNumber });
  } catch (error) {
    finish(error.message);
  }
});

for (const button of decision.children) {
  button.addEventListener("click", async () => {
    decision.hidden = true;
    problem.textContent = "";
    try {
      await post(`/expenses/${expense.id}/decide`, { approved: button.value === "approve" });
    } catch (error) {
      problem.textContent = error.message;
      decision.hidden = false;
    }
  });
}
