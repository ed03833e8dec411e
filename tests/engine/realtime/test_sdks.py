"""Realtime through the official SDKs."""

from inngest.experimental import realtime

from tests.support.realtime import Realtime, frame, stream
from tests.support.waiting import wait_for

# Node 20 has no WebSocket of its own.
WEBSOCKET = 'globalThis.WebSocket ??= require("ws");'
CLIENTS = {3: '{middleware: [require("@inngest/realtime/middleware").realtimeMiddleware()]}', 4: "{}"}
# `subscribe(topic, callback)` and `publish(context, topic, data)`, as each major version spells them.
SPELLINGS = {
    3: """
        const realtime = require("@inngest/realtime");
        const subscribe = async (topic, callback) => {
          const token = await realtime.getSubscriptionToken(client, {channel: event(), topics: [topic]});
          return realtime.subscribe({...token, app: client}, callback);
        };
        const publish = (context, topic, data) => context.publish({channel: event(), topic, data});
    """,
    4: """
        const subscribe = async (topic, callback) => {
          const token = await client.realtime.token({channel: event(), topics: [topic]});
          return require("inngest/realtime").subscribe(token, callback);
        };
        const publish = ({step}, topic, data) =>
          step.run("publish", () => client.realtime.publish({channel: event(), topic}, data));
    """,
}


def sync(ts, source):
    ts.sync(WEBSOCKET + SPELLINGS[ts.major] + source, client=CLIENTS[ts.major])


def test_python_publishes_from_a_run_to_the_holder_of_its_token(server, app):
    @app.function()
    def work(ctx):
        ctx.step.run("tell", lambda: realtime.publish_sync(app.client, app.id, "status", ctx.event.data))

    token = realtime.get_subscription_token_sync(app.client, app.id, ["status"])
    with Realtime(server).connect(token["key"]) as subscriber:
        app.play("completed", {"order": 9007199254740993123})
        assert frame(subscriber)["data"] == {"order": 9007199254740993123}


def test_typescript_subscribes_to_what_its_run_publishes(ts):
    sync(
        ts,
        """
        subscribe("status", see).then(() => see("open"));
        fn({}, async (context) => {
          await publish(context, "other", "not subscribed");
          await publish(context, "status", {done: 1});
          await publish(context, "status", "plain text");
        });
        """,
    )
    wait_for(lambda: ts.seen)
    run = ts.play("completed")
    wait_for(lambda: len(ts.seen) == 3)
    assert [(one["channel"], one["topic"], one["runId"], one["data"]) for one in ts.seen[1:]] == [
        (ts.event(), "status", run["run_id"], data) for data in ({"done": 1}, "plain text")
    ]


def test_a_durable_publish_is_sent_once(ts4):
    sync(
        ts4,
        """
        const channel = sdk.realtime.channel({name: event(), topics: {status: {schema: sdk.staticSchema()}}});
        const onMessage = ({data}) => see(data);
        client.realtime.subscribe({channel, topics: ["status"], onMessage}).then(() => see("open"));
        fn({}, async ({step}) => {
          await step.realtime.publish("first", channel.status, {n: 1});
          await step.sleep("rest", "1ms");
          await step.realtime.publish("last", channel.status, {n: 2});
        });
        """,
    )
    wait_for(lambda: ts4.seen)
    ts4.play("completed")
    wait_for(lambda: {"n": 2} in ts4.seen)
    assert ts4.seen == ["open", {"n": 1}, {"n": 2}]


def test_typescript_publishes_a_stream(server, ts):
    sync(
        ts,
        """
        fn({}, async (context) => {
          const words = new Blob(["Grüße ", "😀".repeat(1000)]).stream();
          await publish(context, "tokens", words);
        });
        """,
    )
    # The SDKs' own subscribers throw a ReferenceError at the start of any stream.
    raw = Realtime(server)
    with raw.connect(raw.token(ts.event(), "tokens")) as subscriber:
        ts.play("completed")
        assert "".join(stream(subscriber)) == "Grüße " + "😀" * 1000
