"""Workspaces, projects, who has which role in them, and engine keys. Each change goes into the audit feed."""

import unicodedata
from typing import Any
from uuid import UUID

from domain.errors import Conflict, InvalidInput, NotFound
from domain.events import AuditType
from domain.handoffs import Actor
from domain.projects import EngineKey, NewEngineKey, Project, Workspace
from domain.roles import Role, require
from store import activations, audit, engine_keys, erasing, events, members, projects, repositories, sessions
from store.transaction import Tx


def create_workspace(tx: Tx, name: str, user_id: str) -> Workspace:
    workspace = projects.add_workspace(tx, name)
    members.set_workspace_role(tx, workspace.id, user_id, Role.OWNER)
    audit.log_in_workspace(tx, workspace.id, AuditType.WORKSPACE_CREATED, Actor.user(user_id), name=name)
    return workspace


def create_project(tx: Tx, workspace_id: UUID, name: str, user_id: str) -> Project:
    project_id = projects.add(tx, workspace_id, name)
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    audit.log(tx, project_id, AuditType.PROJECT_CREATED, Actor.user(user_id), name=name)
    return projects.get(tx, project_id, user_id)


def delete_project(tx: Tx, project_id: UUID, confirmed: str, user_id: str) -> None:
    """It is gone for everyone when this commits. A worker then erases it."""
    tx.lock(project_id)
    projects.require_workspace_owner(tx, project_id, user_id)
    name = projects.name_of(tx, project_id)
    if len({unicodedata.normalize("NFC", each.strip()) for each in (confirmed, name)}) > 1:
        raise InvalidInput("confirm", "must be the project's name")
    if session := sessions.first_open(tx, project_id):
        raise Conflict("sessions_open", f"Close the project's sessions first, such as {session.id}.")
    if activations.under_way(tx, project_id):
        raise Conflict("start_in_progress", "Its repository is being made. Try again when that has ended.")
    for key in engine_keys.remove(tx, project_id):
        _log_key(tx, AuditType.KEY_REVOKED, key, user_id)
    repository = repositories.get(tx, project_id)
    repositories.remove(tx, project_id)
    projects.mark_deleted(
        tx, project_id, repository.url if repository and repository.origin == "created" else None
    )
    audit.log(tx, project_id, AuditType.PROJECT_DELETED, Actor.user(user_id), name=name)
    events.announce(tx, erasing.TOPIC, AuditType.PROJECT_DELETED)


def set_project_role(tx: Tx, project_id: UUID, user_id: str, role: Role | None, by: str) -> None:
    tx.lock_roles(projects.workspace_of(tx, project_id))
    projects.require_manager(tx, project_id, by)
    _change_project_role(tx, project_id, user_id, role, by)


def set_workspace_role(tx: Tx, workspace_id: UUID, user_id: str, role: Role | None, by: str) -> None:
    """With none, their roles in its projects end too."""
    tx.lock_roles(workspace_id)
    require(projects.role_in_workspace(tx, workspace_id, by), Role.OWNER, "workspace")
    if role != (before := members.set_workspace_role(tx, workspace_id, user_id, role)):
        type, said = _change(user_id, role, before)
        audit.log_in_workspace(tx, workspace_id, type, Actor.user(by), **said)
    for project_id in () if role else members.projects_with_a_role_of(tx, workspace_id, user_id):
        _change_project_role(tx, project_id, user_id, None, by)
    if not members.has_owner(tx, workspace_id):
        raise Conflict("last_owner", "A workspace needs an owner. Make someone else an owner first.")


def create_key(tx: Tx, project_id: UUID, name: str, user_id: str) -> NewEngineKey:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    key = engine_keys.create(tx, project_id, name, user_id)
    _log_key(tx, AuditType.KEY_CREATED, key, user_id)
    return key


def revoke_key(tx: Tx, project_id: UUID, key_id: UUID, user_id: str) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if not (revoked := engine_keys.remove(tx, project_id, key_id)):
        raise NotFound("engine key")
    _log_key(tx, AuditType.KEY_REVOKED, revoked[0], user_id)


def _change_project_role(tx: Tx, project_id: UUID, user_id: str, role: Role | None, by: str) -> None:
    if role != (before := members.set_project_role(tx, project_id, user_id, role)):
        type, said = _change(user_id, role, before)
        audit.log(tx, project_id, type, Actor.user(by), **said)


def _change(user_id: str, role: Role | None, before: Role | None) -> tuple[AuditType, dict[str, Any]]:
    type = AuditType.MEMBER_CHANGED if role else AuditType.MEMBER_REMOVED
    return type, {"userId": user_id, "role": role, "previousRole": before}


def _log_key(tx: Tx, type: AuditType, key: EngineKey, user_id: str) -> None:
    audit.log(tx, key.project_id, type, Actor.user(user_id), keyId=str(key.id), name=key.name)
