import asyncio
import threading

import pytest

from activities import deadline


async def test_attempts_on_what_hangs_keep_one_thread_and_all_of_them_a_limited_number(monkeypatch):
    begun, answers = [], threading.Event()

    def look(subject):
        begun.append(subject)
        return answers.wait()

    async def time_out(subjects):
        attempts = (deadline.in_time(look, each) for each in subjects)
        for error in await asyncio.gather(*attempts, return_exceptions=True):
            with pytest.raises(TimeoutError, match="did not answer"):
                raise error

    try:
        with monkeypatch.context() as impatient:
            impatient.setattr(deadline, "_SECONDS", 0.05)
            while not begun:
                await time_out(["stuck"])
            await time_out(["stuck"] * 50)
        assert await deadline.in_time(str, "another") == "another"
        assert begun == ["stuck"]

        with monkeypatch.context() as impatient:
            impatient.setattr(deadline, "_SECONDS", 0.05)
            await time_out(range(200))
        assert len(begun) <= deadline._THREADS
    finally:
        answers.set()
    assert await deadline.in_time(look, "stuck")
