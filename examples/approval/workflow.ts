import { Inngest, eventType, realtime } from "inngest";
import { z } from "zod";

export const inngest = new Inngest({ id: "approval" });

export const submitted = eventType("expense/submitted", {
  schema: z.object({ id: z.uuid(), purpose: z.string().min(1).max(200), amount: z.number().positive() }),
});
export const decided = eventType("expense/decided", {
  schema: z.object({ id: z.uuid(), approved: z.boolean() }),
});

// A channel for each expense, so that a page's token shows it nobody else's.
export const expenseChannel = realtime.channel({
  name: (id: string) => `expense:${id}`,
  topics: {
    progress: { schema: z.object({ state: z.enum(["done", "waiting", "paid", "declined"]), text: z.string() }) },
  },
});

const euros = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" });

export const reviewExpense = inngest.createFunction(
  { id: "review-expense", triggers: [submitted] },
  async ({ event, step }) => {
    const { id, purpose, amount } = event.data;
    const { progress } = expenseChannel(id);
    const total = euros.format(amount);

    await step.realtime.publish("received", progress, { state: "done", text: `Received: ${purpose}` });
    const approver = await step.run("find-approver", () => (amount > 500 ? "the finance team" : "your manager"));
    await step.realtime.publish("routed", progress, { state: "done", text: `Sent to ${approver}` });

    // Together, so that the run is already waiting when the page shows its buttons.
    const [decision] = await Promise.all([
      step.waitForEvent("decision", { event: decided, match: "data.id", timeout: "1d" }),
      step.realtime.publish("ask", progress, { state: "waiting", text: `Waiting for approval of ${total}` }),
    ]);

    if (!decision?.data.approved) {
      const text = decision ? "Rejected" : "Nobody answered within a day";
      await step.realtime.publish("declined", progress, { state: "declined", text });
      return { paid: false };
    }
    const reference = await step.run("pay", () => `PAY-${id.slice(0, 8).toUpperCase()}`);
    await step.realtime.publish("paid", progress, { state: "paid", text: `Paid ${total}, reference ${reference}` });
    return { paid: true, reference };
  },
);
