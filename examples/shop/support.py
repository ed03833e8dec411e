"""The app that answers customers' questions."""

import inngest

from shop.services import database, mailer

client = inngest.Inngest(app_id="example-support")


@client.create_function(fn_id="route-ticket", name="Route ticket", trigger=inngest.TriggerEvent(event="ticket/opened"))
async def route_ticket(ctx: inngest.Context) -> object:
    await ctx.step.run("acknowledge", mailer.call, {"to": ctx.event.data.get("email")})
    return await ctx.step.run("assign", database.call, {"team": "orders"})


@client.create_function(
    fn_id="ask-for-rating", name="Ask for rating", trigger=inngest.TriggerEvent(event="ticket/closed")
)
async def ask_for_rating(ctx: inngest.Context) -> object:
    return await ctx.step.run("send-survey", mailer.call, {"to": ctx.event.data.get("email")})


FUNCTIONS = [route_ticket, ask_for_rating]
