import asyncio

import pytest

from db import commits


class Senders:
    def __init__(self, writers):
        self.begun, self.tasks = [], []
        self._group = commits.GroupCommit(*[self._write] * writers)

    async def _write(self, requests):
        """Holds each commit until the test lets it end."""
        self.begun.append((requests, ending := asyncio.Event()))
        await ending.wait()
        return [None] * len(requests)

    async def send(self, requests, rows=1):
        self.tasks += [asyncio.create_task(self._group.commit(request, rows, 1)) for request in requests]
        return await self.batches()

    async def end(self, commit):
        self.begun[commit][1].set()
        return await self.batches()

    async def batches(self):
        await asyncio.sleep(0.01)
        return ["".join(requests) for requests, _ in self.begun]


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(commits, "_GATHER_SECONDS", 60)


def test_a_lone_sender_never_waits_and_several_come_to_share_a_commit(patient):
    async def play():
        senders = Senders(writers=2)
        await senders.send("a")
        await senders.end(0)
        assert await senders.send("abc") == ["a", "a"]
        assert await senders.end(1) == ["a", "a"]
        assert await senders.send("a") == ["a", "a", "bca"]
        assert [task.done() for task in senders.tasks] == [True, True, False, False, False]

    asyncio.run(play())


def test_a_sender_that_does_not_come_back_holds_nobody_up():
    async def play():
        senders = Senders(writers=1)
        await senders.send("ab")
        await senders.end(0)
        assert await senders.batches() == ["a", "b"]

    asyncio.run(play())


@pytest.mark.parametrize(("writers", "at_once"), [(1, ["a"]), (2, ["a", "b"])])
def test_large_commits_overlap_as_far_as_there_are_writers(patient, writers, at_once):
    async def play():
        senders = Senders(writers)
        assert await senders.send("abcd", rows=500) == at_once
        assert "".join(await senders.end(0)) == "abcd"

    asyncio.run(play())
