"""Queues a notification for each place that wants it, in the transaction of the fact that it tells."""

from uuid import uuid4

from domain import chat, views
from domain.events import EventType
from domain.records import Activation, Work
from store import handoffs, projects, queues
from store.transaction import Tx


def queue(tx: Tx, type: str, about: Work) -> None:
    rules = tx.pipeline.notify_rules(type, chat.agent_of(about))
    if not (rules or tx.notifies):
        return
    work, project_id = handoffs.work(tx, about.workflow_id), about.facts.project_id
    # A webhook's receiver may count on a handoff in this type.
    if tx.notifies and not (type == EventType.AGENT_ACTIVATION_FAILED and isinstance(work, Activation)):
        queues.NOTIFICATIONS.put(tx, uuid4(), type, views.notification(work))
    if rules:
        name = projects.name_of(tx, project_id)
        handoff_id = None if isinstance(work, Activation) else str(work.id)
        data = {"projectId": str(project_id), "handoffId": handoff_id, "note": chat.note(type, work, name)}
        for destination in {rule.url_env for rule in rules if rule.covers(project_id, name)}:
            queues.to_people(destination).put(tx, uuid4(), type, data)
