import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from math import ceil

from tests.chaos import invariants
from tests.chaos.clients import Ledger, PersistentHttp, Team
from tests.chaos.faults import Killer, MoodyEngine
from tests.chaos.finishers import AGENTS, Finishers

RECOVERY_SECONDS = 30
TEAMS_AT_ONCE = 12


@dataclass
class Run:
    deployment: object
    ledger: Ledger
    engine: MoodyEngine
    kills: dict
    recovery_seconds: float

    def violations(self):
        found = invariants.violations(self.deployment, self.ledger, self.engine)
        late = [f"not settled within {RECOVERY_SECONDS} s"] * (self.recovery_seconds > RECOVERY_SECONDS)
        return late + found


def run_chaos(deployment, handoffs, kills, seed, report=lambda line: None):
    """The seed fixes the plan and the victims. How things interleave is up to the machine."""
    ledger, engine, over = Ledger(), MoodyEngine(seed), threading.Event()
    deployment.engine.answer, deployment.engine.stop_answer = engine.start, engine.stop
    deployment.settings["pipeline"] = pipeline = deployment.folder / "pipeline.toml"
    pipeline.write_text(files("domain").joinpath("default_pipeline.toml").read_text() + AGENTS)
    killer = Killer(deployment, ledger, seed)
    persistent = copy.copy(deployment)
    persistent.http = PersistentHttp(deployment.http, killer.urls, seed, over)
    teams, working = ceil(handoffs / Team.HANDOFFS), []

    def work(number):
        scene = persistent, ledger, f"{seed}:{number}"
        team = Finishers(*scene, engine) if number % 2 else Team(*scene)
        team.work()
        return team

    def busy():
        return sum(not each.done() for each in working)

    def offers_pass(count):
        return len(ledger.expected) > count or not busy()

    def settled():
        return not (any(invariants.unsettled(deployment, ledger)) or any(invariants.unfollowed(deployment)))

    with ThreadPoolExecutor(TEAMS_AT_ONCE) as pool:
        try:
            for number in range(1, kills + 1):
                _wait(lambda: busy() < TEAMS_AT_ONCE / 2, 60)
                # Each kill comes just after new work has begun, so that none hits an idle system.
                working.extend(
                    [pool.submit(work, n) for n in range(len(working), ceil(teams * number / kills))]
                )
                _wait(partial(offers_pass, len(ledger.expected) + 1), 20)
                report(f"kill {number}/{kills}: {killer.strike()}; {len(ledger.expected)} offers so far")
            engine.healthy, back = True, time.monotonic()
            for team in [each.result() for each in working]:
                team.resend_if_wiped()
        finally:
            over.set()

    _wait(settled, 2 * RECOVERY_SECONDS, every=0.5)
    return Run(deployment, ledger, engine, dict(killer.kills), time.monotonic() - back)


def _wait(condition, seconds, every=0.02):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(every)
