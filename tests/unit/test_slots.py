import asyncio
from types import SimpleNamespace

from service import slots as module
from service.slots import Slots

ANY_WORK, OWN_WORK = SimpleNamespace(is_sticky=False), SimpleNamespace(is_sticky=True)


async def waiting(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    assert not task.done()
    return task


async def test_no_more_than_its_size_are_taken_and_those_that_wait_get_theirs_in_order():
    slots = Slots(2)
    assert await slots.reserve_slot(ANY_WORK) and slots.try_reserve_slot(OWN_WORK)
    assert not slots.try_reserve_slot(ANY_WORK)
    first, second = [await waiting(slots.reserve_slot(each)) for each in (ANY_WORK, OWN_WORK)]

    slots.release_slot(None)
    assert await first and not second.done()
    slots.release_slot(None)
    assert await second


async def test_a_worker_that_drains_polls_only_for_its_own_workflows_and_waits_while_tasks_come(monkeypatch):
    monkeypatch.setattr(module, "_QUIET_SECONDS", 600)
    monkeypatch.setattr(module, "_LONGEST_DRAIN_SECONDS", 600)
    slots = Slots(1)
    await slots.reserve_slot(ANY_WORK)
    slots.mark_slot_used(None)
    in_line = await waiting(slots.reserve_slot(ANY_WORK))

    draining = await waiting(slots.drain())
    slots.release_slot(None)

    assert not slots.try_reserve_slot(ANY_WORK)
    assert await slots.reserve_slot(OWN_WORK)
    assert in_line.cancel() and draining.cancel()
