import argparse
import shutil
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from tests.chaos.run import run_chaos
from tests.support.deployment import Deployment
from tests.support.servers import running_servers

parser = argparse.ArgumentParser(prog="make chaos ARGS=")
parser.add_argument("--handoffs", type=int, default=1200)
parser.add_argument("--kills", type=int, default=55)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

folder = Path(mkdtemp(prefix="handoff-chaos-"))
print(f"Logs and data are in {folder}, and stay there if the run fails.")
with running_servers(folder) as servers, Deployment(folder, servers, namespace="default") as deployment:
    run = run_chaos(deployment, options.handoffs, options.kills, options.seed, partial(print, flush=True))
    violations = run.violations()

states = Counter(run.ledger.expected.values())
print(f"\nSeed {options.seed}: {states.total()} handoffs, {dict(states)}")
print(f"{sum(run.kills.values())} kills, {run.kills}")
print(
    f"{len(deployment.engine.calls)} starts and {len(deployment.engine.stops)} stops sent to the engine; "
    f"settled {run.recovery_seconds:.1f} s after the last kill"
)
print(f"{len(violations)} violations", *violations[:50], sep="\n  ")
if violations:
    sys.exit(1)
shutil.rmtree(folder)
