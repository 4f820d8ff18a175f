"""The Python client of Handoff.

`Engine` runs your agents, `Client` offers and reports, and `UserClient` decides for a person.
"""

from handoff_client import errors
from handoff_client.client import AsyncClient, AsyncSession, Client, Session
from handoff_client.engine import Engine
from handoff_client.errors import HandoffError
from handoff_client.models import Activation, Event, Handoff, HandoffDetail, Notification, Repository
from handoff_client.signing import sign_signal, verify_webhook
from handoff_client.turns import AsyncTurn, Execution, Offer, Turn
from handoff_client.users import AsyncUserClient, AsyncUserSession, UserClient, UserSession

__all__ = [
    "Activation",
    "AsyncClient",
    "AsyncSession",
    "AsyncTurn",
    "AsyncUserClient",
    "AsyncUserSession",
    "Client",
    "Engine",
    "Event",
    "Execution",
    "Handoff",
    "HandoffDetail",
    "HandoffError",
    "Notification",
    "Offer",
    "Repository",
    "Session",
    "Turn",
    "UserClient",
    "UserSession",
    "errors",
    "sign_signal",
    "verify_webhook",
]
