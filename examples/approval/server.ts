import { randomUUID } from "node:crypto";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import express from "express";
import { serve } from "inngest/express";
import { decided, expenseChannel, inngest, reviewExpense, submitted } from "./workflow.js";

const app = express();
app.use(express.json());
app.use(express.static(fileURLToPath(new URL("public", import.meta.url))));
app.use("/api/inngest", serve({ client: inngest, functions: [reviewExpense] }));

// Realtime keeps no history, so the page subscribes to a new expense before it submits it.
app.post("/expenses", async (_request, response) => {
  const id = randomUUID();
  const token = await inngest.realtime.token({ channel: expenseChannel(id), topics: ["progress"] });
  const socket = new URL(`/v1/realtime/connect?token=${token.key}`, token.apiBaseUrl);
  response.json({ id, socket: socket.href.replace(/^http/, "ws") });
});

app.post("/expenses/:id/submit", async (request, response) => {
  response.json(await inngest.send(submitted.create({ ...request.body, id: request.params.id })));
});

// A real app would check here that this user may approve this expense.
app.post("/expenses/:id/decide", async (request, response) => {
  response.json(await inngest.send(decided.create({ ...request.body, id: request.params.id })));
});

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
