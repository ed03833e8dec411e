"""What is refused under overload, with the database or Django stalled by the test."""

import asyncio
import gc
import threading
import weakref
from types import SimpleNamespace

import httpx
import pytest

from console.web import overload
from db import commits
from db.errors import Overloaded
from db.thread import DatabaseThread
from engine.realtime import hub
from events import endpoint
from events.endpoint import Endpoint, Refusal, read_body, send_json


def client_of(application):
    return httpx.AsyncClient(transport=httpx.ASGITransport(application), base_url="http://stepwell")


async def settle():
    for _ in range(50):
        await asyncio.sleep(0)


async def in_pieces(count, size):
    for _ in range(count):
        yield b"x" * size


def is_refused(response):
    return (response.status_code, response.headers.get("Retry-After")) == (503, "1")


class Stalled(Endpoint):
    most_requests, most_bytes = 3, 1_000

    def __init__(self):
        super().__init__("stalled")
        self.go_on = asyncio.Event()

    async def _answer(self, scope, receive):
        body = await read_body(receive, 900, "Too large.")
        await self.go_on.wait()
        return len(body)


@pytest.mark.parametrize(
    ("held", "body"),
    [([1, 1, 1], lambda: b"x"), ([600], lambda: b"x" * 600), ([600], lambda: in_pieces(6, 100))],
    ids=["requests", "declared bytes", "chunked bytes"],
)
def test_a_full_route_refuses_at_once_and_has_all_its_room_again_afterwards(held, body):
    async def flood():
        http = client_of(route := Stalled())
        waiting = [asyncio.create_task(http.post("/", content=b"x" * size)) for size in held]
        await settle()
        assert is_refused(await http.post("/", content=body()))
        route.go_on.set()
        assert [response.json() for response in await asyncio.gather(*waiting)] == held
        assert (await http.post("/", content=b"x" * 900)).json() == 900

    asyncio.run(flood())


def test_a_commit_that_is_refused_is_never_stored(monkeypatch):
    monkeypatch.setattr(commits, "PATIENCE_SECONDS", 0)
    stored, go_on = [], threading.Event()

    def store(requests):
        go_on.wait(30)
        stored.extend(requests)
        return [None] * len(requests)

    async def flood():
        group = commits.GroupCommit(lambda requests: asyncio.to_thread(store, requests))
        begun = asyncio.create_task(group.commit("begun", 1, 1))
        await settle()
        overdue = asyncio.create_task(group.commit("overdue", 60_000, 1))
        await settle()
        with pytest.raises(Overloaded):
            await group.commit("too many rows", 1, 1)
        assert not overdue.done()
        with pytest.raises(Overloaded):
            await overdue
        go_on.set()
        await begun
        await group.commit("later", 1, 1)

    asyncio.run(flood())
    assert stored == ["begun", "later"]


def test_requests_that_wait_for_the_keys_share_one_query_and_give_up(monkeypatch):
    queries = []

    async def stall(_database, work):
        queries.append(work)
        await asyncio.Event().wait()

    class Signed(Endpoint):
        async def _answer(self, scope, receive):
            return await self._signed_environment(scope)

    monkeypatch.setattr(DatabaseThread, "run", stall)
    monkeypatch.setattr(endpoint, "PATIENCE_SECONDS", 0.01)

    async def flood():
        http = client_of(Signed("signed"))
        assert all(map(is_refused, await asyncio.gather(*(http.post("/") for _ in range(10)))))

    asyncio.run(flood())
    assert len(queries) == 1


def test_django_gets_a_bounded_number_of_requests_and_a_slow_sender_takes_no_place(monkeypatch):
    monkeypatch.setattr(endpoint, "PATIENCE_SECONDS", 0.05)
    inside = []

    async def flood():
        go_on = asyncio.Event()

        async def django(scope, receive, send):
            await read_body(receive, 100, "Too large.")
            inside.append(scope["method"])
            await go_on.wait()
            await send_json(send, 200, {})

        async def slowly():
            await go_on.wait()
            yield b"x"

        http = client_of(overload.Bounded(django))
        slow = asyncio.create_task(http.post("/", content=slowly()))
        await settle()
        held = [asyncio.create_task(http.get("/")) for _ in range(overload.THREADS)]
        await settle()
        assert is_refused(await http.get("/"))
        assert inside == ["GET"] * overload.THREADS
        go_on.set()
        assert {response.status_code for response in await asyncio.gather(slow, *held)} == {200}

    asyncio.run(flood())


def test_django_is_not_handed_an_endless_body():
    async def django(scope, receive, send):
        while True:
            await receive()

    response = asyncio.run(client_of(overload.Bounded(django)).post("/", content=in_pieces(100, 2**20)))
    assert (response.status_code, response.json()["error"]) == (413, "The request is larger than the limit of 32 MiB.")


def test_subscribers_are_bounded_and_the_slowest_go_when_together_they_hold_too_much(monkeypatch):
    monkeypatch.setattr(hub, "MOST_SUBSCRIBERS", 3)
    monkeypatch.setattr(hub, "MOST_BYTES_BEHIND", 800)

    async def flood():
        deliveries = asyncio.Future()

        async def listen(_on_ready, deliver):
            deliveries.set_result(deliver)
            await asyncio.Event().wait()

        monkeypatch.setattr(hub.wire, "listen", listen)
        one = hub.Hub()
        with one.subscribe(["a"]) as first, one.subscribe(["a"]) as second, one.subscribe(["b"]) as slowest:
            with pytest.raises(Refusal, match="3 subscribers already"), one.subscribe(["c"]):
                pass
            deliver = await deliveries
            for address, size in (("a", 300), ("b", 400), ("b", 200)):
                deliver(SimpleNamespace(address=address, frame="x" * size))
            assert [await backlog.take() for backlog in (first, second, slowest)] == ["x" * 300, "x" * 300, None]

    asyncio.run(flood())


def test_the_cycle_that_a_large_request_leaves_is_freed_at_once():
    class Cycle:
        def __init__(self):
            self.itself, self.body = self, b"x" * 80 * 2**20

    async def django(scope, receive, send):
        left.append(weakref.ref(Cycle()))
        await send_json(send, 200, {})

    async def ask():
        async with client_of(overload.Bounded(django)) as client:
            await client.get("/")

    left = []
    gc.collect()
    asyncio.run(ask())
    assert left[0]() is None
