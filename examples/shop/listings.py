"""The app that puts suppliers' goods on sale."""

from datetime import timedelta

import inngest

from shop.services import database, mailer, model, photo_service

client = inngest.Inngest(app_id="example-listings")


@client.create_function(
    fn_id="translate-listing",
    name="Translate listing",
    trigger=inngest.TriggerEvent(event="listing/imported"),
    concurrency=[inngest.Concurrency(limit=1)],  # all that the model's plan allows
)
async def translate_listing(ctx: inngest.Context) -> object:
    async def translate() -> object:
        paragraphs = range(int(str(ctx.event.data.get("paragraphs", 1))))
        return {"paragraphs": len([await model.call(paragraph) for paragraph in paragraphs])}

    return await ctx.step.run("translate", translate)


@client.create_function(
    fn_id="publish-listing", name="Publish listing", trigger=inngest.TriggerEvent(event="listing/submitted")
)
async def publish_listing(ctx: inngest.Context) -> object:
    await ctx.step.run("resize-photos", photo_service.call, {"photos": 4})
    # An approval that comes while the photos are being resized is missed.
    approval = await ctx.step.wait_for_event(
        "wait-for-approval",
        event="listing/approved",
        if_exp="event.data.listing_id == async.data.listing_id",
        timeout=timedelta(hours=12),
    )
    return await ctx.step.run("publish", database.call, {"published": approval is not None})


@client.create_function(
    fn_id="announce-listing", name="Announce listing", trigger=inngest.TriggerEvent(event="listing/approved")
)
async def announce_listing(ctx: inngest.Context) -> object:
    return await ctx.step.run("send-newsletter", mailer.call, {"listing_id": ctx.event.data.get("listing_id")})


FUNCTIONS = [translate_listing, publish_listing, announce_listing]
