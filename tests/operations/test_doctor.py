import base64
import re
import shutil

from operations import report
from service.embedded.process import LOOPBACK, free_port
from tests.support.deployment import handoff
from tests.support.engine import RecordingServer
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually

PARTS = {"Settings", "Database", "Temporal", "Workers", "Engine", "Repositories", "Handoffs", "Changes"}
WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four by.").decode()


class Visit:
    def __init__(self, finished):
        assert finished.stderr == ""
        self.text = finished.stdout
        self.lines = re.findall(r"^(ok|note|skip|FAIL) +(\w+) +(.*(?:\n +-> .*)?)", self.text, re.MULTILINE)
        self.failing = {part for level, part, _ in self.lines if level == "FAIL"}
        assert finished.returncode == bool(self.failing)
        assert {part for _, part, _ in self.lines} == PARTS | {"Git", "Stops", "Notifications"}

    def about(self, words):
        (found,) = [text for level, _, text in self.lines if level != "ok" and words in text]
        return found


def doctor(deployment, *options, **settings):
    return Visit(deployment.run("doctor", *options, **settings))


def test_a_healthy_service_passes_and_nothing_is_started_or_changed(deploy):
    deployment = deploy()
    deployment.start("up")
    project = deployment.project()
    project.activate("arquiteto")
    project.offer("staff")
    before = (
        project.events(),
        len(deployment.engine.calls),
        list(deployment.settings["repos_dir"].iterdir()),
    )
    # The home alone is enough to find the parts of a running `handoff up`.
    unset = dict.fromkeys(
        ("database_url", "temporal_address", "temporal_namespace", "engine_url", "repos_dir")
    )
    visit = doctor(deployment, **unset)
    assert {level for level, _, _ in visit.lines} == {"ok"}, visit.text
    assert "1 offer waiting for a person" in visit.text and visit.text.endswith("All is well.\n")
    assert before == (
        project.events(),
        len(deployment.engine.calls),
        list(deployment.settings["repos_dir"].iterdir()),
    )


def test_with_nothing_set_up_it_says_what_to_set_and_makes_nothing(tmp_path):
    visit = Visit(handoff("doctor", home=tmp_path / "home"))
    assert visit.failing == {"Settings"} and "handoff up" in visit.about("Not set: HANDOFF_DATABASE_URL")
    assert list(tmp_path.iterdir()) == []


def test_every_broken_part_is_named_at_once_and_no_secret_is(deploy, tmp_path):
    deployment = deploy()
    (tmp_path / "file").write_text("[agents")
    visit = doctor(
        deployment,
        database_url=re.sub(r":\w+@", ":hunter2@", deployment.settings["database_url"]),
        temporal_address=f"{LOOPBACK}:{free_port()}",
        temporal_api_key="hunter2",
        engine_url=f"http://name:hunter2@{LOOPBACK}:{free_port()}/hunter2",
        repos_dir=tmp_path / "file" / "repositories",
        pipeline=tmp_path / "file",
        service_token="hunter2",
        webhook_url=f"http://{LOOPBACK}:{free_port()}/hunter2",
        webhook_secret="hunter2",
        port="eighty",
        engin_url="hunter2",
    )
    assert visit.failing == {"Settings", "Database", "Temporal", "Engine", "Repositories"}
    for cause in ("HANDOFF_PORT:", "HANDOFF_SERVICE_TOKEN:", "HANDOFF_WEBHOOK_SECRET", "HANDOFF_PIPELINE"):
        assert "->" in visit.about(cause)
    for cause in ("password authentication failed", "Connection refused", "Not a directory"):
        assert "->" in visit.about(cause)
    assert "Did you mean HANDOFF_ENGINE_URL?" in visit.about("HANDOFF_ENGIN_URL")
    assert "hunter2" not in visit.text


def test_a_password_that_breaks_its_url_is_not_printed(tmp_path):
    url = f"postgresql://localhost:hunter2/x@{LOOPBACK}:{free_port()}/handoff"
    visit = Visit(handoff("doctor", home=tmp_path, database_url=url))
    assert visit.failing and "hunter2" not in visit.text


def test_what_was_never_migrated_points_to_migrate(deploy, servers):
    deployment = deploy()
    visit = doctor(
        deployment, database_url=servers.new_database(), temporal_namespace=servers.new_namespace()
    )
    assert visit.failing == {"Database", "Temporal", "Workers"}
    assert "handoff migrate" in visit.about("version none")
    assert "handoff migrate" in visit.about("HandoffProject, HandoffTo, HandoffState")
    assert "handoff worker" in visit.about("No worker")
    assert "Create the namespace" in doctor(deployment, temporal_namespace="absent").about("absent")


def test_stuck_and_failed_work_is_listed_until_it_is_mended(deploy):
    deployment = deploy()
    deployment.start("up")
    slow, refused, replaced, abandoned, robbed = (deployment.project() for _ in range(5))
    slow.engine_answers(503)
    stuck = slow.offer("[red]staff\u202e")
    ok(slow.decide("accept", stuck, headers=ASYNC))
    failed = {}
    for project in (refused, replaced, abandoned):
        project.engine_answers(422)
        failed[project] = ok(project.decide("accept", project.offer()))
        project.until(failed[project], "failed")
        project.engine_answers(202)
    replaced.in_new_session().activate()
    ok(abandoned.post(f"{abandoned.session}/close"))
    robbed.activate("arquiteto")
    aside = shutil.move(robbed.repository_path, deployment.folder / "aside")
    eventually(lambda: slow.read(stuck)["lastError"])

    visit = doctor(deployment, "--stuck-after", 0)
    assert "to [red]staff\\u202e has been activating" in visit.about(stuck["id"])
    assert "HTTP 503" in visit.about(stuck["id"])
    assert f"handoff retry {failed[refused]['id']}" in visit.about("HTTP 422")
    assert "backup" in visit.about(f"project {robbed.id} is not at")
    assert failed[replaced]["id"] not in visit.text and failed[abandoned]["id"] not in visit.text
    assert stuck["id"] not in doctor(deployment, "--stuck-after", 3600).text

    slow.engine_answers(202)
    ok(refused.decide("retry", failed[refused]))
    shutil.move(aside, robbed.repository_path)
    slow.until(stuck, "active")
    assert doctor(deployment).failing == set()


def test_undelivered_changes_and_notifications_and_missed_deadlines_are_listed(deploy):
    receiver = RecordingServer()
    deployment = deploy(webhook_url=receiver.url, webhook_secret=WEBHOOK_SECRET)
    deployment.start("api", temporal_address=f"{LOOPBACK}:{free_port()}")
    project = deployment.project()
    offers = [project.offer(f"agent-{n}", expiresInSeconds=0.001) for n in range(report.MOST_LISTED + 2)]

    visit = doctor(deployment, "--stuck-after", 0)
    assert visit.failing == {"Workers", "Handoffs", "Changes", "Notifications"}
    assert "should have expired" in visit.about(offers[0]["id"]) and visit.about("And 2 more")
    assert "Nothing is lost" in visit.about("22 changes undelivered")
    assert "None has been tried" in visit.about("notifications undelivered")

    deployment.settings["repos_dir"].touch()
    deployment.start("worker")
    ok(project.decide("accept", project.offer("arquiteto"), headers=ASYNC))
    eventually(lambda: project.events("repository.provision_failed"))
    visit = doctor(deployment, "--stuck-after", 0)
    assert "Last error: ClientConnectorError" in visit.about("notifications undelivered")
    assert "/provisioning" in visit.about(f"Project {project.id} has no repository")


def test_failed_agents_dead_ends_late_stops_and_missed_timeouts_are_listed_until_they_are_mended(deploy):
    deployment = deploy()
    deployment.start("api")
    worker, project = deployment.start("worker"), deployment.project()
    failed, stopped, overdue = (project.activate(agent) for agent in ("qa", "infra", "secops"))
    direct = ok(project.start("criativo"))
    ok(project.report(failed, "fail", error="Out of memory"))
    ok(project.report(direct, "fail", error="No ideas"))
    dead_end = ok(project.hand_on(project.activate("staff"), "ux-designer"))
    ok(project.decide("reject", dead_end))
    project.engine_answers_stops(503)
    ok(project.decide("stop", stopped))
    eventually(lambda: deployment.sql("SELECT 1 FROM engine_stops WHERE last_error IS NOT NULL"))
    worker.stop()
    deployment.sql("UPDATE activations SET deadline = now() WHERE id = %s", overdue["activationId"])

    visit = doctor(deployment, "--stuck-after", 0)
    assert "1 agent active" in visit.text
    assert f"handoff retry {failed['id']}" in visit.about("Out of memory")
    assert f"handoff stop {dead_end['id']}" in visit.about("left nobody at work")
    assert "HTTP 503" in visit.about("1 stop undelivered")
    assert "should have timed out" in visit.about(overdue["id"])

    project.engine_answers_stops(200)
    deployment.start("worker")
    project.until(overdue, "failed")
    for each in (failed, dead_end, overdue):
        ok(project.decide("stop", each))
    [advised] = re.findall(r"POST (\S+)/retry, or /stop", visit.about("No ideas"))
    ok(project.post(f"{advised}/stop"))
    eventually(lambda: not deployment.sql("SELECT 1 FROM engine_stops"))
    assert doctor(deployment).failing == set()


def test_text_cannot_drive_the_terminal():
    shown = report.render({"Handoffs": [report.problem("a\x1b[2J\r\nok\x9b", "ação →")]})
    assert shown.splitlines()[:2] == [r"FAIL  Handoffs       a\x1b[2J\r\nok\x9b", f"{'':21}-> ação →"]
