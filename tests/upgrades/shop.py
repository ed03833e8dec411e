"""The app whose runs are in the stored data sets. Add functions for a new format; never change those that are here."""

from datetime import timedelta
from types import SimpleNamespace

import inngest

from tests.support.sdk import SdkApp


def shop_app(server_url):
    app = SdkApp(SimpleNamespace(url=server_url))
    app.id = app.client.app_id = "shop"

    @app.function(on="signed-up", concurrency=[inngest.Concurrency(limit=1)])
    def remind(ctx):
        welcomed = app.note(ctx, f"welcome {ctx.event.data['user']}", "welcome")
        ctx.step.sleep("a-day", timedelta(days=1))
        return [welcomed, app.note(ctx, f"remind {ctx.event.data['user']}", "remind")]

    same_order = "async.data.order == event.data.order"

    @app.function(on="ordered", cancel=[inngest.Cancel(event=app.event("withdrawn"), if_exp=same_order)])
    def fulfil(ctx):
        app.note(ctx, f"reserve {ctx.event.data['order']}", "reserve")
        paid = ctx.step.wait_for_event("paid", event=app.event("paid"), if_exp=same_order, timeout=timedelta(days=30))
        return paid.data["cents"]

    @app.function(on="invited")
    def invite(ctx):
        return ctx.step.invoke("remind", function=remind, data=ctx.event.data, timeout=timedelta(days=30))

    @app.function(on="edited", debounce=inngest.Debounce(period=timedelta(days=1)))
    def reindex(ctx):
        return ctx.event.data

    return app
