"""The console's pages that messages and notifications point to, as paths under its address."""


def project_page(project_id: object) -> str:
    return f"/#/projects/{project_id}"


def provisioning_page(project_id: object) -> str:
    return f"{project_page(project_id)}/provisioning"


def session_page(project_id: object, session_id: object) -> str:
    return f"{project_page(project_id)}/sessions/{session_id}"


def handoff_page(project_id: object, session_id: object, handoff_id: object) -> str:
    return f"{session_page(project_id, session_id)}?handoff={handoff_id}"
