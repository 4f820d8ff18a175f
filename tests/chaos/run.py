import copy
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from math import ceil

from tests.chaos import finishers, invariants, specialists
from tests.chaos.clients import Ledger, PersistentHttp, Team
from tests.chaos.engine import MoodyEngine
from tests.chaos.faults import LONG_SPELL_SECONDS, Saboteur
from tests.support.waiting import PATIENCE_SECONDS

TEAMS_AT_ONCE = 24
# About so many leave offers waiting and starts failed. Each loss of Temporal's data rebuilds all of those.
TEAMS_THAT_LEAVE_WORK_OPEN = 100


@dataclass
class Run:
    deployment: object
    ledger: Ledger
    engine: MoodyEngine
    faults: dict
    # Clients that got a wrong answer or none, processes that exited, and workflows that never settled.
    broken: list
    recovery_seconds: float

    def violations(self):
        return self.broken + invariants.violations(self.deployment, self.ledger, self.engine)


def run_chaos(deployment, handoffs, faults, seed, report=lambda line: None, long_spell=LONG_SPELL_SECONDS):
    """The seed fixes the plan and the faults. How things interleave is up to the machine."""
    ledger, engine, over = Ledger(), MoodyEngine(seed), threading.Event()
    deployment.engine.answer, deployment.engine.stop_answer = engine.start, engine.stop
    deployment.settings["pipeline"] = pipeline = deployment.folder / "pipeline.toml"
    built_in = files("domain").joinpath("default_pipeline.toml").read_text()
    pipeline.write_text(built_in + finishers.AGENTS + specialists.AGENTS)
    persistent = copy.copy(deployment)
    teams, begun, finished, broken = ceil(handoffs / Team.HANDOFFS), 0, [], []
    leaving_every = ceil(teams / 3 / TEAMS_THAT_LEAVE_WORK_OPEN)

    def work(number):
        scene, (turn, kind) = (persistent, ledger, f"{seed}:{number}"), divmod(number, 3)
        try:
            if kind:
                (finishers.Finishers, specialists.Specialists)[kind - 1](*scene, engine).work()
            else:
                Team(*scene, leaves_work_open=turn % leaving_every == 0).work()
        except Exception:
            broken.append(f"team {number} broke: {traceback.format_exc()}")
            report(broken[-1])
        finished.append(number)

    def busy():
        return begun - len(finished)

    def offers_pass(count):
        return len(ledger.expected) > count or not busy()

    def settled():
        return not (any(invariants.unsettled(deployment, ledger)) or any(invariants.unfollowed(deployment)))

    with (
        Saboteur(deployment, ledger, seed, long_spell) as saboteur,
        closing(PersistentHttp(saboteur.urls, ledger.past, seed, over)) as persistent.http,
        ThreadPoolExecutor(TEAMS_AT_ONCE) as pool,
    ):
        try:
            for number in range(1, faults + 1):
                _wait(lambda: busy() <= TEAMS_AT_ONCE, PATIENCE_SECONDS)
                # Each fault comes just after new work has begun, so that none hits an idle system.
                while begun < ceil(teams * number / faults):
                    pool.submit(work, begun)
                    begun += 1
                _wait(partial(offers_pass, len(ledger.expected) + 1), 20)
                report(f"fault {number}/{faults}: {saboteur.strike()}; {len(ledger.expected)} offers so far")
            engine.healthy = True
            pool.shutdown()
        except BaseException:
            over.set()
            pool.shutdown(cancel_futures=True)
            raise
        done = time.monotonic()
        if not _wait(settled, PATIENCE_SECONDS, every=0.5):
            broken += invariants.unfollowed(deployment)
        recovery_seconds = time.monotonic() - done
        saboteur.replace_the_dead()
    return Run(deployment, ledger, engine, dict(saboteur.struck), broken + saboteur.died, recovery_seconds)


def _wait(condition, seconds, every=0.02):
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(every)
    return holds
