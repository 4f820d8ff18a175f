import argparse
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from tests.chaos.run import run_chaos
from tests.support.deployment import Deployment
from tests.support.servers import running_servers

RECOVERY_SECONDS = 30

parser = argparse.ArgumentParser(prog="make chaos ARGS=")
parser.add_argument("--handoffs", type=int, default=1200)
parser.add_argument("--faults", type=int, default=40)
parser.add_argument("--seed", type=int, default=1)
options, began = parser.parse_args(), time.monotonic()


def report(line):
    print(f"{time.monotonic() - began:5.0f} s  {line}", flush=True)


signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or the servers would outlive the run.
folder = Path(mkdtemp(prefix="handoff-chaos-"))
print(f"Logs and data are in {folder}, and stay there if the run fails.")
with running_servers(folder) as servers, Deployment(folder, servers, namespace="default") as deployment:
    run = run_chaos(deployment, options.handoffs, options.faults, options.seed, report)
    report("checking")
    violations = [f"not settled within {RECOVERY_SECONDS} s"] * (run.recovery_seconds > RECOVERY_SECONDS)
    violations += run.violations()

states, calls = Counter(run.ledger.expected.values()), deployment.engine.calls
print(f"\nSeed {options.seed}, {(time.monotonic() - began) / 60:.1f} minutes")
print(f"{states.total()} handoffs: {', '.join(f'{count} {state}' for state, count in states.most_common())}")
print(
    f"{len(run.ledger.approvers)} of them needed two people; {len(run.ledger.direct)} direct starts besides"
)
print(f"{sum(run.faults.values())} faults:")
for (kind, target), count in sorted(run.faults.items()):
    print(f"  {count:4} {kind.replace('_', ' ')}: {target}")
print(
    f"{len(calls)} starts under {len({call.key for call in calls})} keys, "
    f"and {len(deployment.engine.stops)} stops, sent to the engine"
)
print(f"Settled {run.recovery_seconds:.1f} s after the last client")
print(f"{len(violations)} violations", *violations[:50], sep="\n  ")
if violations:
    sys.exit(1)
shutil.rmtree(folder)
