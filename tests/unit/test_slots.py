import asyncio
from types import SimpleNamespace

import pytest

from service import slots as module
from service.slots import Slots, fit_to_the_loop

ANY_WORK, OWN_WORK = SimpleNamespace(is_sticky=False), SimpleNamespace(is_sticky=True)


async def waiting(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    assert not task.done()
    return task


async def task_of_a_poll(slots):
    task = SimpleNamespace(permit=await slots.reserve_slot(ANY_WORK))
    slots.mark_slot_used(task)
    return task


async def test_tasks_are_counted_and_open_polls_are_not():
    slots = Slots(2)
    for _ in range(3):
        await slots.reserve_slot(OWN_WORK)
    await task_of_a_poll(slots)
    eager = SimpleNamespace(permit=slots.try_reserve_slot(ANY_WORK))
    assert eager.permit and not slots.try_reserve_slot(ANY_WORK)

    slots.release_slot(eager)
    assert slots.try_reserve_slot(ANY_WORK)


async def test_polls_that_wait_get_their_slots_in_order():
    slots, served = Slots(1), []
    task = await task_of_a_poll(slots)
    polls = [await waiting(slots.reserve_slot(each)) for each in (ANY_WORK, OWN_WORK)]
    for poll in polls:
        poll.add_done_callback(served.append)

    slots.release_slot(task)

    assert all(await asyncio.gather(*polls)) and served == polls


async def test_an_eager_task_does_not_pass_a_poll_that_waits():
    slots = Slots(1)
    task = await task_of_a_poll(slots)
    poll = await waiting(slots.reserve_slot(ANY_WORK))

    slots.release_slot(task)

    assert not slots.try_reserve_slot(ANY_WORK)
    assert await poll


async def test_a_worker_that_drains_polls_only_for_its_own_workflows_and_waits_while_tasks_come(monkeypatch):
    monkeypatch.setattr(module, "_QUIET_SECONDS", 600)
    monkeypatch.setattr(module, "_LONGEST_DRAIN_SECONDS", 600)
    slots = Slots(1)
    task = await task_of_a_poll(slots)
    in_line = await waiting(slots.reserve_slot(ANY_WORK))

    draining = await waiting(slots.drain())
    slots.release_slot(task)

    assert await slots.reserve_slot(OWN_WORK)
    assert not slots.try_reserve_slot(ANY_WORK)
    assert in_line.cancel() and draining.cancel()


async def test_slots_shrink_when_the_loop_is_late_and_grow_back(monkeypatch):
    slots, sizes, now = Slots(32), [], 0
    latenesses = iter([0, 0.001, 0.05, 5, *[0] * 100])

    async def sleep(seconds):
        nonlocal now
        sizes.append(slots.size)
        if (late := next(latenesses, None)) is None:
            raise TimeoutError
        now += seconds + late

    monkeypatch.setattr(module, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    with pytest.raises(TimeoutError):
        await fit_to_the_loop(slots)

    assert sizes[:5] == [32, 32, 32, 6, 5]
    assert sizes[4:] == sorted(sizes[4:]) and sizes[-1] == 32
