import pytest

from benchmarks.driver import MEASURES, OFFER_TO_ENGINE, Driver, FloorDriver
from benchmarks.system import CONTENDERS, running
from service.failure import Failure


@pytest.mark.parametrize("name", [name for name in CONTENDERS if name != "floor"])
async def test_each_contender_carries_handoffs_to_active_with_one_engine_call(name):
    async with running(name) as [system]:
        driver = Driver(system)
        await driver.sample(1)

        assert driver.seconds.keys() == set(MEASURES)
        assert await system.sql("SELECT stage FROM activations") == [("active",)] * 3
        assert [len(calls) for calls in system.engine.told.values()] == [1, 1, 1]
        assert len(list(system.settings.repositories.glob("*/HEAD"))) == 1
        if name not in ("handoff", "split"):
            assert await system.sql("SELECT * FROM outbox") == []
        await driver.verify()

        next(iter(system.engine.told.values())).append(0)
        with pytest.raises(Failure, match=r"\[1, 2\] engine calls"):
            await driver.verify()


async def test_the_floor_runs_a_workflow_and_nothing_else():
    async with running("floor") as [system]:
        driver = FloorDriver(system)
        await driver.sample(1)

        assert list(driver.seconds) == [OFFER_TO_ENGINE]
        assert not system.engine.told
