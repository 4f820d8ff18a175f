import pytest

from tests.support.project import ok, refusal
from tests.support.races import holding, project_held
from tests.support.workflows import Workflow


def in_workspace(project, user):
    return f"/workspaces/{project.workspace_id}/members/{user}"


def test_leaving_a_workspace_ends_every_role_in_its_projects_and_in_no_other(stack, project):
    user, elsewhere = project.member("developer"), stack.project()
    second = ok(project.post(f"/workspaces/{project.workspace_id}/projects", {"name": "Second"}))["id"]
    ok(project.request("PUT", in_workspace(project, user), {"role": "viewer"}))
    ok(project.request("PUT", f"/projects/{second}/members/{user}", {"role": "owner"}))
    ok(elsewhere.request("PUT", f"{elsewhere.path}/members/{user}", {"role": "viewer"}))
    theirs = project.in_new_session(user)
    theirs.cover_backlog()
    offer = project.offer()

    with stack.http.stream("GET", f"{project.session}/events/stream", headers=stack.as_user(user)) as stream:
        ok(project.request("DELETE", in_workspace(project, user)))
        assert [each["id"] for each in project.get("/projects", user=user)["items"]] == [elsewhere.id]
        stream.read()  # It ends.

    assert refusal(project.decide("accept", offer, user=user)) == (404, "not_found")
    assert theirs.offer("arquiteto")["aceiteAutomatico"]["motivo"] == "autor_sem_papel"


def test_a_workspaces_owner_changes_a_projects_members_whatever_their_role_in_it(project):
    rival, own_role = project.member("owner"), f"{project.path}/members/{project.owner}"
    ok(project.request("PUT", own_role, {"role": "viewer"}, user=rival))
    assert refusal(project.post(f"{project.path}/sessions")) == (403, "insufficient_role")

    ok(project.request("DELETE", f"{project.path}/members/{rival}"))
    ok(project.request("PUT", own_role, {"role": "developer"}))

    ok(project.post(f"{project.path}/sessions"))


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "{session}/agents/criativo/start", None),
        ("POST", "{session}/handoffs", {"toAgent": "qa"}),
        ("POST", "{session}/handoffs/{offer}/accept", None),
        ("POST", "{session}/close", None),
        ("POST", "{project}/sessions", None),
        ("POST", "{project}/execution/activate", None),
        ("POST", "{project}/git/local/repository", None),
        ("POST", "{project}/git/github/repository/adopt", {"externalId": "acme/shop"}),
        ("DELETE", "{project}/git/repository", None),
        ("PUT", "{project}/git/connections/github", None),
        ("DELETE", "{project}/git/connections/github", None),
    ],
)
def test_a_write_that_waited_for_the_project_while_its_sender_was_removed_is_refused(
    project, method, path, body
):
    user, offer = project.member("owner"), project.offer()["id"]
    path = path.format(project=project.path, session=project.session, offer=offer)

    with project_held(project) as line:
        write = line.join(project.request, method, path, body, user=user)
        ok(project.request("DELETE", in_workspace(project, user)))

    assert write.result().status_code == 404


def test_someone_being_removed_cannot_give_themselves_a_role_meanwhile(project):
    user = project.member("owner")
    row = "SELECT FROM project_members WHERE user_id = %s FOR UPDATE"

    with holding(project, row, user) as line:
        removal = line.join(project.request, "DELETE", in_workspace(project, user))
        back = line.join(
            project.request, "PUT", f"{project.path}/members/{user}", {"role": "owner"}, user=user
        )

    assert (removal.result().status_code, back.result().status_code) == (204, 404)


def test_a_removal_waits_for_an_automatic_accept_that_has_read_the_role(project):
    user = project.member("developer")
    theirs = project.in_new_session(user)
    waiting = theirs.offer("arquiteto")
    Workflow.of(project, waiting).state()
    theirs.cover_backlog()

    # A repeat writes to the offer only once it has been judged.
    with holding(project, "SELECT FROM handoffs WHERE id = %s FOR NO KEY UPDATE", waiting["id"]) as line:
        offer = line.join(theirs.offer, "arquiteto")
        removal = line.join(project.request, "DELETE", in_workspace(project, user))

    assert (offer.result()["status"], removal.result().status_code) == ("accepted", 204)
