"""Prometheus metrics. Counters are this process's own; gauges are read from Postgres at each scrape."""

from itertools import product

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from domain.auto_accept import Reason
from domain.events import EventType
from domain.handoffs import Status
from domain.records import Observation
from store import gauges
from store.database import Database, DatabaseUnavailable
from store.transaction import Tx

_DECISIONS = {f"handoff.{status}": status for status in Status if status != Status.OFFERED}
_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)


class Metrics:
    def __init__(self, database: Database) -> None:
        self._database = database
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"handoff_{name}", meaning, labels, registry=registry)

        self._offers = counter("offers", "New offers", "actor")
        self._decisions = counter("decisions", "Offers that ended", "status", "actor")
        self._verdicts = counter("auto_accept_verdicts", "Verdicts: `aceito`, or the `motivo`", "reason")
        self._events = counter("events", "All other events that Handoff logged", "type")
        self._start_at_zero()
        self._time_to_active = Histogram(
            "handoff_time_to_active_seconds",
            "From the accept to `active`",
            buckets=_SECONDS,
            registry=registry,
        )
        self._database_up = Gauge("handoff_database_up", "Whether Postgres answered", registry=registry)
        self._gauges = {
            name: Gauge(f"handoff_{name}", meaning, registry=registry)
            for name, (meaning, _) in gauges.GAUGES.items()
        }

    def _start_at_zero(self) -> None:
        """Prometheus sees no increase in a series that first appears as 1."""
        for actor in ("agent", "user"):
            self._offers.labels(actor)
        for status, actor in product(_DECISIONS.values(), ("agent", "user", "system")):
            self._decisions.labels(status, actor)
        for reason in ("aceito", self._database.pipeline.no_rule_motivo, *Reason):
            self._verdicts.labels(reason)
        for type in set(EventType) - {EventType.OFFERED, *_DECISIONS}:
            self._events.labels(type)

    def count(self, tx: Tx) -> None:
        for seen in tx.observations:
            if seen.name == EventType.OFFERED:
                self._offers.labels(seen.fields["actor"]["kind"]).inc()
            elif seen.name in _DECISIONS:
                self._decisions.labels(_DECISIONS[seen.name], seen.fields["actor"]["kind"]).inc()
            elif seen.name == Observation.JUDGED:
                self._verdicts.labels(seen.fields.get("motivo", "aceito")).inc()
            elif seen.name == Observation.TIME_TO_ACTIVE:
                self._time_to_active.observe(seen.fields["seconds"])
            elif seen.name != Observation.WAITED:
                self._events.labels(seen.name).inc()

    async def render(self) -> bytes:
        try:
            values = await self._database.read(gauges.read)
        except DatabaseUnavailable:
            values = {}
        self._database_up.set(bool(values))
        for name, gauge in self._gauges.items():
            gauge.set(values.get(name, float("nan")))
        return generate_latest(self._registry)
