"""What five conditions add to an offer, against a rule with none in the same process."""

import json
from statistics import median

from benchmarks import report
from benchmarks.driver import Driver
from benchmarks.options import Options
from benchmarks.system import running

_FIVE = [
    "context.amount > 0 && context.amount <= 100",
    "context.currency in ['EUR', 'USD']",
    "context.customer.email.endsWith('@example.com')",
    "size(context.items) > 0 && context.items[0].quantity < 10",
    "session.createdBy != '' && fromAgent == 'po'",
]
_PIPELINE = f"""
auto_accept = [
    {{from = "po", to = "none", requires = []}},
    {{from = "po", to = "five", when = {json.dumps(_FIVE)}}},
]
agents = {{po = {{}}, none = {{}}, five = {{}}}}
"""
_ORDER = {"amount": 42.5, "currency": "EUR", "customer": {"email": "a@example.com"}}
_ITEMS = (3, 3000)


async def run(options: Options) -> None:
    count = options.rounds * options.samples
    async with running("handoff", pipeline_text=_PIPELINE) as [system]:
        driver = Driver(system)
        rows = [await _measure(driver, items, count) for items in _ITEMS]
        await driver.verify()

    report.section(
        "Conditions",
        f"The answer to an auto-accepted offer that does not wait for its agent: p50 / p99 in ms, of {count} "
        "samples. What the conditions add is the median difference within a pair of samples.",
    )
    report.table(
        ["Context", "No condition", "Five", "Added"],
        (
            [f"{size:,} bytes", report.latency(none), report.latency(five), f"{_added(none, five):.2f}"]
            for size, none, five in rows
        ),
    )
    report.targets(
        [report.at_most("Five conditions add, on a small context", _added(*rows[0][1:]), 1, " ms")]
    )


async def _measure(driver: Driver, items: int, count: int) -> tuple[int, list[float], list[float]]:
    context = _ORDER | {"items": [{"sku": f"item-{n}", "quantity": 2} for n in range(items)]}
    seconds: dict[str, list[float]] = {"none": [], "five": []}
    for turn, place in enumerate(await driver.places(count + 1)):
        for target in sorted(seconds, reverse=bool(turn % 2)):
            await driver.system.drain()
            seconds[target].append(await driver.judged(place, target, context))
    # The first pair warms up.
    return len(json.dumps(context)), seconds["none"][1:], seconds["five"][1:]


def _added(none: list[float], five: list[float]) -> float:
    return 1000 * median(more - less for less, more in zip(none, five, strict=True))
