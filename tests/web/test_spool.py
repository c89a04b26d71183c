"""Bodies and replies in transit: where they wait, and that they always give their room back."""

import asyncio
import random
from types import SimpleNamespace

import pytest
from fastapi import Request

from app.budget import Budget, Share
from app.errors import Busy, Stalled
from app.web import bodies, spool
from app.web.spool import Spool

MEMORY, DISK = 400_000, 2_000_000


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a scenario with a small budget, and checks that all of it is free afterwards."""
    for module in (bodies, spool):
        monkeypatch.setattr(module, "STALL_SECONDS", 0.05)

    async def checked(scenario):
        settings = SimpleNamespace(scratch_dir=tmp_path)
        service = SimpleNamespace(
            budget=Budget(5 * MEMORY), spool_disk=Share(DISK), settings=settings
        )
        await scenario(service)
        assert service.budget.transit.try_take(MEMORY) and service.spool_disk.try_take(DISK)

    return lambda scenario: asyncio.run(checked(scenario))


@pytest.mark.parametrize("piece_bytes", [10, 30_000, 150_000])
def test_a_reply_is_its_spans_in_order_wherever_it_waited(run, piece_bytes):
    async def scenario(service):
        chance, held, sent = random.Random(0), Spool(service), []
        pieces = [chance.randbytes(piece_bytes) for _ in range(10)]
        reply = held.reply("a/b", [held.append(piece) for piece in pieces][::-1])

        async def send(message):
            sent.append(message.get("body", b""))

        await reply({"type": "http"}, None, send)
        assert b"".join(sent) == b"".join(pieces[::-1])
        assert reply.headers["content-length"] == str(10 * piece_bytes)

    run(scenario)


def test_past_memory_comes_the_disk_and_then_a_refusal_but_never_for_a_small_one(run):
    async def scenario(service):
        with Spool(service) as first, Spool(service) as second, Spool(service) as third:
            assert first.hold(bytes(MEMORY)) and not second.hold(bytes(MEMORY))
            second.write(bytes(DISK))
            assert third.hold(bytes(spool.FREE_BYTES))
            with pytest.raises(Busy):
                third.write(bytes(MEMORY))

    run(scenario)


def test_a_caller_that_stops_reading_is_dropped(run):
    async def scenario(service):
        held = Spool(service)
        held.write(bytes(3 * MEMORY))

        async def send(message):
            await asyncio.sleep(600 * ("body" in message))

        await asyncio.wait_for(held.reply("a/b")({"type": "http"}, None, send), 60)

    run(scenario)


def test_a_caller_that_stops_sending_is_dropped(run):
    async def scenario(service):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(MEMORY), "more_body": True})
        scope = {"type": "http", "headers": [], "state": {"service": service}}
        with pytest.raises(Stalled):
            await bodies.Body(Request(scope, messages.get), DISK).read()

    run(scenario)
