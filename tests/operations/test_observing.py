"""Logs and metrics."""

import base64
import json
import math
from urllib.parse import urlsplit

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from service.embedded.process import LOOPBACK, free_port
from tests.support.engine import RecordingServer, in_turn
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually


def logged(process):
    """Every line must be JSON."""
    return [json.loads(line) for line in process.output.splitlines()]


def story(process, handoff):
    return [line["event"] for line in logged(process) if line.get("handoff_id") == handoff["id"]]


def test_each_line_is_json_that_names_its_handoff_and_holds_no_secret_or_private_text(deploy):
    webhook_secret = base64.b64encode(b"a key of twenty-four by.").decode()
    deployment = deploy(
        log_level="debug",
        webhook_url=f"{RecordingServer().url}/hunter2",
        webhook_secret=f"whsec_{webhook_secret}",
    )
    deployment.settings["engine_url"] = deployment.engine.url.replace("//", "//name:hunter2@")
    api, worker = deployment.start("api"), deployment.start("worker")
    project = deployment.project()
    project.engine_answers(in_turn(503, 202))
    offer = project.offer("arquiteto", context={"key": "hunter2"})
    ok(project.decide("accept", offer, {"note": "hunter2"}))
    project.until(offer, "active")
    assert project.engine_post("handoffs", headers={"X-Service-Token": "hunter2"}).status_code == 401
    expected = {"repository.provisioned", "engine.unavailable", "agent.activated", "webhook.failed"}
    eventually(lambda: expected <= set(story(worker, offer)))
    ok(project.report(project.read(offer), "complete", output={"key": "hunter2"}))
    failed, stopped = project.activate("qa", task="hunter2"), project.activate("infra")
    ok(project.report(failed, "fail", error="hunter2"))
    assert project.report(failed, "complete", output="hunter2").status_code == 409
    project.engine_answers_stops((503, {}, b"hunter2"))
    ok(project.decide("stop", stopped, {"note": "hunter2"}))
    project.engine_answers((422, {}, b"hunter2"))
    assert "hunter2" in project.until(ok(project.decide("accept", project.offer())), "failed")["lastError"]
    eventually(lambda: "engine.stop_undelivered" in worker.output)
    assert api.stop() == worker.stop() == 0

    assert story(api, offer) == [
        "handoff.offered",
        "auto_accept.judged",
        "handoff.accepted",
        "agent.completed",
    ]
    assert (story(api, failed)[-1], story(api, stopped)[-1]) == ("agent.failed", "agent.stopped")
    assert all({"timestamp", "level", "event"} <= line.keys() for line in logged(api) + logged(worker))
    settings = deployment.settings
    secrets = [settings[name] for name in ("service_token", "jwt_secret", "signal_secret")]
    start_of_any_jwt = deployment.token("anyone").split(".")[0]
    for secret in (
        *secrets,
        webhook_secret,
        urlsplit(settings["database_url"]).password,
        start_of_any_jwt,
        "hunter2",
    ):
        assert secret not in api.output + worker.output


def test_an_unforeseen_fault_in_a_step_is_logged_with_its_handoff(deploy):
    deployment = deploy()
    deployment.sql("ALTER TABLE activations ADD CONSTRAINT broken CHECK (stage <> 'active')")
    deployment.start("api")
    worker, project = deployment.start("worker"), deployment.project()
    offer = ok(project.decide("accept", project.offer(), headers=ASYNC))
    fault = eventually(
        lambda: [line for line in logged(worker) if "CheckViolation" in line.get("exception", "")]
    )
    assert fault[0]["handoff_id"] == offer["id"]
    assert "Failing row" not in worker.output and project.owner not in fault[0]["exception"]


def samples(response):
    assert response.status_code == 200 and response.headers["content-type"].startswith("text/plain")
    return {
        (each.name.removeprefix("handoff_"), *sorted(each.labels.values())): each.value
        for family in text_string_to_metric_families(response.text)
        for each in family.samples
    }


def test_metrics_count_each_fact_once_and_measure_what_waits(deploy):
    deployment = deploy(metrics_port=free_port())
    deployment.start("up")
    open_url = f"http://{LOOPBACK}:{deployment.settings['metrics_port']}"

    def scrape():
        return samples(deployment.http.get("/metrics", headers=deployment.as_engine))

    first = scrape()
    assert first["offers_total", "agent"] == first["events_total", "agent.activation_failed"] == 0
    project, refusing = deployment.project(), deployment.project()
    rule = project.add_rule()
    project.offer("arquiteto")
    project.add_story(rule)
    project.until(project.offer("arquiteto"), "active")
    rejected = project.offer("qa")
    for _ in range(2):
        ok(project.decide("reject", rejected))
    waiting = ok(project.post(f"{project.session}/handoffs", {"toAgent": "infra"}))
    deployment.sql("UPDATE handoffs SET created_at = now() - interval '1 h' WHERE id = %s", waiting["id"])
    refusing.engine_answers(422)
    refusing.until(ok(refusing.decide("accept", refusing.offer())), "failed")

    expected = {
        ("offers_total", "agent"): 3,
        ("offers_total", "user"): 1,
        ("decisions_total", "accepted", "system"): 1,
        ("decisions_total", "accepted", "user"): 1,
        ("decisions_total", "rejected", "user"): 1,
        ("auto_accept_verdicts_total", "aceito"): 1,
        ("auto_accept_verdicts_total", "regras_sem_historia"): 1,
        ("auto_accept_verdicts_total", "nao_e_po_para_arquiteto"): 2,
        ("events_total", "repository.provisioned"): 1,
        ("events_total", "agent.activation_failed"): 1,
        ("time_to_active_seconds_count",): 1,
        ("pending_offers",): 1,
        ("failed_starts",): 1,
        ("starts_under_way",): 0,
        ("database_up",): 1,
    }
    for found in (scrape(), samples(deployment.http.get(f"{open_url}/metrics"))):
        assert {key: found[key] for key in expected} == expected
        assert found["oldest_pending_offer_seconds",] == pytest.approx(3630, abs=30)
    assert deployment.http.get("/metrics").status_code == 401
    assert deployment.http.get("/metrics", headers=deployment.as_user("anyone")).status_code == 401
    assert deployment.http.get(f"{open_url}/projects").status_code == 404


def test_metrics_follow_agents_to_their_end(deploy):
    deployment = deploy()
    deployment.start("up")
    project = deployment.project()
    ends = [("events_total", f"agent.{end}") for end in ("completed", "failed", "stopped")]
    gauges = [("active_agents",), ("failed_starts",), ("dead_ends",), ("undelivered_stops",)]

    def scrape():
        return samples(deployment.http.get("/metrics", headers=deployment.as_engine))

    assert [scrape()[key] for key in ends + gauges] == [0] * 7
    active, failed, stopped, done = map(project.activate, ("secops", "qa", "infra", "staff"))
    project.engine_answers_stops(503)
    for _ in range(2):
        ok(project.report(failed, "fail", error="Out of memory"))
        ok(project.decide("stop", stopped))
        dead_end = ok(project.hand_on(done, "ux-designer"))
        ok(project.decide("reject", dead_end))
    deployment.sql("UPDATE activations SET updated_at = now() - interval '1 h' WHERE agent = 'secops'")

    found = scrape()
    assert [found[key] for key in ends + gauges] == [1] * 7
    assert found["oldest_active_agent_seconds",] == pytest.approx(3630, abs=30)
    assert found["oldest_undelivered_stop_seconds",] > 0

    project.engine_answers_stops(200)
    for each in (active, failed, dead_end):
        ok(project.decide("stop", each))
    eventually(lambda: not any(map(scrape().get, gauges)))


def test_logs_and_metrics_show_an_outage_of_temporal_and_of_postgres(deploy, servers):
    deployment = deploy()
    api = deployment.start("api", temporal_address=f"{LOOPBACK}:{free_port()}")
    project = deployment.project()
    offer = ok(project.decide("accept", project.offer(), headers=ASYNC))
    eventually(lambda: "delivery.postponed" in story(api, offer))
    found = samples(deployment.http.get("/metrics", headers=deployment.as_engine))
    assert found["undelivered_changes",] == found["starts_under_way",] == 1
    assert found["oldest_undelivered_change_seconds",] > 0 and found["oldest_start_under_way_seconds",] > 0
    assert not deployment.answers("/readyz") and deployment.answers("/healthz")

    with psycopg.connect(servers.postgres.url, autocommit=True) as connection:
        connection.execute(
            f"DROP DATABASE {urlsplit(deployment.settings['database_url']).path[1:]} WITH (FORCE)"
        )
    found = samples(deployment.http.get("/metrics", headers=deployment.as_engine))
    assert found["database_up",] == 0 and math.isnan(found["pending_offers",])
    assert found["offers_total", "agent"] == 1
