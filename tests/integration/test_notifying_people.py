"""[[notify]], on a real SMTP server and real HTTP receivers."""

import email
import email.policy
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from service import destinations, pipeline_file
from service.embedded.process import LOOPBACK, free_port
from service.failure import Failure
from tests.support.deployment import Deployment
from tests.support.engine import RecordingServer
from tests.support.project import Project, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually

SECRET = "s3cr3t-t0ken"
PIPELINE = """
allow_unlisted_agents = true

[agents.po]
starts_without_handoff = true
[agents.staff]
[agents.deploy]
name = "Deploy Bot"

[[notify]]
url_env = "HANDOFF_CHAT_URL"

[[notify]]
url_env = "HANDOFF_CHAT_URL"
on = ["handoff.offered", "handoff.rejected"]
agents = "deploy bot"

[[notify]]
url_env = "HANDOFF_MAIL_URL"
on = ["handoff.offered", "handoff.withdrawn"]
agents = ["Deploy"]
projects = ["shop", "No such"]
"""


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.append((envelope.rcpt_tos, message))
        return "250 OK"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    chat, mailbox = RecordingServer().up(), Mailbox()
    smtp = Controller(
        mailbox, LOOPBACK, free_port(), server_hostname="localhost", ready_timeout=PATIENCE_SECONDS
    )
    smtp.start()
    (pipeline := tmp_path_factory.mktemp("notify") / "pipeline.toml").write_text(PIPELINE)
    urls = {
        "chat_url": f"json://{LOOPBACK}:{chat.port}/{SECRET}?rto=90",
        "mail_url": f"mailto://{LOOPBACK}:{smtp.port}?from=handoff@example.com&to=ops@example.com",
    }
    yield SimpleNamespace(chat=chat, mailbox=mailbox, pipeline=pipeline, urls=urls)
    smtp.stop()
    chat.down()


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory, outside):
    """With no webhook, and an API that has none of the URLs."""
    with Deployment(tmp_path_factory.mktemp("people"), servers, pipeline=outside.pipeline) as deployment:
        deployment.start("api")
        deployment.start("worker", **outside.urls)
        yield deployment


@pytest.fixture
def chat(outside):
    yield outside.chat
    outside.chat.answer = lambda call: 202


def told(chat, project):
    eventually(lambda: not project.deployment.sql("SELECT FROM notifications"))
    return [call.body for call in chat.calls if project.id in call.body["message"]]


def mailed(outside, project):
    return [each for each in outside.mailbox if project.id in each[1].get_content()]


def test_each_destination_gets_its_types_agents_and_projects_once_with_a_link(stack, outside, chat, project):
    shop = Project(stack, "Shop")
    offers = [
        each.offer(to, context="confidential") for each in (shop, project) for to in ("deploy", "staff")
    ]
    for offer in offers[:2]:
        ok(shop.decide("reject", offer, {"note": "Too early"}))

    assert sorted(each["title"] for each in told(chat, shop)) == [
        "Shop: an offer to Deploy Bot waits",
        "Shop: an offer to staff waits",
        "Shop: the offer to Deploy Bot was rejected",
    ]
    assert len(told(chat, project)) == 2 and not mailed(outside, project)
    [(recipients, mail)] = mailed(outside, shop)
    assert (recipients, mail["subject"]) == (["ops@example.com"], "Shop: an offer to Deploy Bot waits")
    assert mail.get_content().splitlines() == [
        "The offer to Deploy Bot waits for a person, because no automatic accept applies to it. From: po.",
        f"{stack.url}/#{shop.session}?handoff={offers[0]['id']}",
    ]
    assert "confidential" not in str(told(chat, shop))


def test_an_agents_words_add_no_header_mention_or_link_to_a_mail(stack, outside, chat):
    shop = Project(stack, "Shop")
    offer = shop.offer("deploy", task="@all")
    ok(
        shop.engine_post(
            f"handoffs/{offer['id']}/withdraw", note="a\r\nBcc: x@evil.example\r\n.\r\nhttp://evil"
        )
    )
    told(chat, shop)

    [(recipients, mail)] = [each for each in mailed(outside, shop) if "withdrawn" in each[1]["subject"]]
    assert (recipients, mail["bcc"], mail.get_content_type()) == (["ops@example.com"], None, "text/plain")
    text, _ = mail.get_content().splitlines()
    assert "Bcc" in text and "@" not in text and "://" not in text


def test_failures_are_told_with_or_without_a_handoff(stack, chat, project):
    ok(project.report(project.activate(), "fail", error="Out of tokens"))
    project.engine_answers((422, {}, b"it quotes the context"))
    project.start("po")
    eventually(lambda: project.events("agent.activation_failed"))

    failures = {each["title"]: each["message"] for each in told(chat, project) if each["type"] == "failure"}
    assert "Out of tokens" in failures["Library loans: staff failed"]
    direct = failures["Library loans: po could not be started"]
    assert direct.endswith(f"\n{stack.url}/#{project.session}") and "quotes" not in direct


def test_a_destination_that_hangs_and_fails_holds_up_no_other_and_gets_its_message_later(
    stack, outside, chat
):
    shop, release = Project(stack, "Shop"), threading.Event()
    chat.answer = lambda call: release.wait(PATIENCE_SECONDS) and (500, {}, SECRET.encode())
    try:
        shop.offer("deploy")
        eventually(lambda: mailed(outside, shop))
    finally:
        release.set()
    [row] = eventually(lambda: stack.sql("SELECT * FROM notifications WHERE last_error IS NOT NULL"))
    assert (row["destination"], row["last_error"]) == ("HANDOFF_CHAT_URL", "HTTP 500")
    doctor = stack.run("doctor", "--stuck-after=0").stdout
    assert "HANDOFF_CHAT_URL: 1 notification undelivered" in doctor and "Last error: HTTP 500" in doctor
    assert "HANDOFF_MAIL_URL is not set here" in doctor

    chat.answer = lambda call: 200
    stack.sql("UPDATE notifications SET due_at = now()")

    assert len(told(chat, shop)) >= 2 and len(mailed(outside, shop)) == 1
    logs = "".join(each.output for each in stack.processes)
    assert "notify.failed" in logs and SECRET not in logs + doctor + str(row)


def test_what_happens_while_no_worker_runs_is_sent_later_with_its_reminder(deploy, outside, chat, tmp_path):
    (pipeline := tmp_path / "pipeline.toml").write_text(PIPELINE + "[offers]\nremind_after_seconds = 0.1")
    deployment = deploy(pipeline=pipeline)
    api = deployment.start("api")
    project = deployment.project()
    project.offer()
    api.crash()
    deployment.sql(
        "INSERT INTO notifications (id, type, data, destination, created_at)"
        " VALUES (gen_random_uuid(), 'handoff.offered', '{}', 'REMOVED', now() - interval '8 days')"
    )

    deployment.start("worker", **outside.urls)

    eventually(lambda: len(told(chat, project)) == 2)
    assert {each["title"].partition("staff ")[2] for each in told(chat, project)} == {"waits", "still waits"}


def test_the_doctor_sends_a_test_message_only_when_asked(stack, outside, chat):
    def tests():
        return [mail for _, mail in outside.mailbox if mail["subject"] == "Handoff: a test"]

    plain = stack.run("doctor", **outside.urls).stdout
    assert "is a valid URL" in plain and "the project 'No such'" in plain and not tests()
    assert "is no setting" not in plain

    closed = {"chat_url": f"json://{LOOPBACK}:{chat.port}/{SECRET}"}
    chat.answer = lambda call: 403
    asked = stack.run("doctor", "--test-notifications", **outside.urls | closed)

    assert len(tests()) == 1 and "took a test message" in asked.stdout
    assert asked.returncode == 1 and "HANDOFF_CHAT_URL (JSON) failed: HTTP 403" in asked.stdout
    assert SECRET not in asked.stdout + asked.stderr


@pytest.mark.parametrize(
    ("url", "cause"), [(None, "is not set"), (f"slak://{SECRET}", "is no URL that Apprise takes")]
)
def test_a_worker_does_not_start_without_a_usable_url(stack, outside, url, cause):
    refused = stack.run("worker", **outside.urls | {"chat_url": url})
    assert refused.returncode == 1 and f"HANDOFF_CHAT_URL {cause}" in refused.stderr
    assert refused.stderr.count("\n") == 1 and SECRET not in refused.stderr


def test_the_missing_extra_is_named(outside, monkeypatch):
    monkeypatch.setenv("HANDOFF_CHAT_URL", outside.urls["chat_url"])
    monkeypatch.setitem(sys.modules, "apprise", None)
    monkeypatch.delitem(sys.modules, "delivery.destinations", raising=False)
    with pytest.raises(Failure, match="its extra `notify`"):
        destinations.load_all(pipeline_file.load(outside.pipeline))


def test_apprise_is_not_imported_without_a_notify_section():
    program = (
        "import sys, service.worker, service.process, operations.doctor;"
        "from service import destinations, pipeline_file;"
        "destinations.load_all(pipeline_file.load(None)); sys.exit('apprise' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
