"""A sample project to try `handoff up --demo-engine` on."""

import json
import shlex

from cli.client import ApiClient
from service import pipeline_file, tokens, variables
from service.settings import Settings

USER = "demo"


def user_client(settings: Settings) -> ApiClient:
    return ApiClient.as_user(settings.local_url, tokens.issue(settings, USER, 3600))


async def create_project(user: ApiClient, name: str) -> str:
    """The keys make a later start find the same project."""
    workspace = await user.post("/workspaces", {"name": "Samples"}, headers={"Idempotency-Key": "samples"})
    path = f"/workspaces/{workspace['id']}/projects"
    return str((await user.post(path, {"name": name}, headers={"Idempotency-Key": name}))["id"])


async def open_session(user: ApiClient, project_id: str, name: str) -> str:
    return str((await user.post(f"/projects/{project_id}/sessions", {"name": name}))["id"])


async def invitation(settings: Settings) -> str:
    async with user_client(settings) as user:
        project_id = await create_project(user, "Sample project")
        sessions = (await user.get(f"/projects/{project_id}/sessions"))["items"]
        still_open = [each["id"] for each in sessions if each["status"] == "active"]
        session_id = still_open[0] if still_open else await open_session(user, project_id, "Sample session")
    pipeline = pipeline_file.load(settings.pipeline)
    pairs = [pipeline.pair_of(rule) for rule in pipeline.auto_accept]
    source, target, *_ = pairs[0] if pairs else (*pipeline.agents, "sample-agent")
    body = {"projectId": project_id, "fromAgent": source, "toAgent": target}
    # A token that the user chose may guard real data, so it stays out of the output.
    token = settings.required("service_token")
    header = f"{settings.service_token_header}: "
    chosen = "service_token" in variables.given()
    credential = f'"{header}$HANDOFF_SERVICE_TOKEN"' if chosen else shlex.quote(header + token)
    return (
        "\nOffer a handoff in the sample project, as an engine would:\n\n"
        f"  curl {settings.local_url}/internal/sessions/{session_id}/handoffs -H {credential} "
        f"-H 'Content-Type: application/json' -d {shlex.quote(json.dumps(body, ensure_ascii=False))}\n\n"
        f"Then decide it in the console: `handoff login {USER}` prints the link. For the examples:\n\n"
        f"  export PROJECT_ID={project_id} SESSION_ID={session_id}\n"
    )
