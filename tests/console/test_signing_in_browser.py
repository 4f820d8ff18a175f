import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from service.embedded.process import LOOPBACK
from tests.console.browsing import button, card, login_link, reaches, region
from tests.support.deployment import Process
from tests.support.project import ok
from tests.support.waiting import eventually


def test_a_link_signs_in_once_and_signing_out_says_how_to_come_back(visit, stack):
    page, link = visit(None), login_link(stack, "newcomer")
    expect(page.get_by_text("handoff login")).to_be_visible()

    page.goto(link)
    expect(page.get_by_text("Welcome to Handoff")).to_be_visible()
    assert "token" not in page.url and page.evaluate("document.cookie") == ""

    button(page, "Sign out").click()
    expect(page.get_by_text("handoff login")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_have_text("This sign-in link has already been used.")


def test_a_tab_says_when_another_signs_in_as_someone_else(visit, stack, project):
    offer, other = project.offer(), project.member("developer")
    first = visit(project.owner)

    first.context.new_page().goto(login_link(stack, other))

    expect(first.get_by_role("banner")).to_contain_text(other)
    expect(card(first, offer)).to_have_count(0)
    button(first, f"Go on as {other}").press("Enter")
    button(card(first, offer), "Accept").click()
    expect(card(first, offer)).to_contain_text(f"Accepted by {other}")


def test_a_tab_that_has_not_heard_of_a_new_sign_in_decides_nothing(visit, stack, project):
    offer, other, held = project.offer(), project.member("developer"), []
    first = visit(project.owner)
    reaches(card(first, offer), "offered")
    first.route("**/console/inbox?*", lambda route: held.append(route))
    second = first.context.new_page()
    second.goto(login_link(stack, other))
    expect(second.get_by_role("banner")).to_contain_text(other)
    expect(first.get_by_role("banner")).to_contain_text(project.owner)

    with first.expect_response("**/accept") as answer:
        button(card(first, offer), "Accept").click()

    assert (answer.value.status, project.read(offer)["status"]) == (409, "offered")
    first.unroute_all()
    expect(first.get_by_role("main")).to_contain_text(f"This browser is now signed in as {other}")


def test_a_name_in_any_script_can_use_the_console(visit):
    expect(visit("李 ana%20ü").get_by_text("Welcome to Handoff")).to_be_visible()


def test_the_cookie_that_other_ports_are_sent_opens_nothing(visit, stack, project):
    ok(project.engine_post("events", type="note", actorKind="agent", actorId="po", payload={"a": "b" * 9000}))
    page = visit(project.owner, project.session)
    [cookie] = page.context.cookies("http://127.0.0.1:1")
    sent = {"Cookie": f"{cookie['name']}={cookie['value']}"}

    for guess in ({}, {"Handoff-Page-Key": "1-2-3"}):
        assert stack.http.get(project.session, headers=sent | guess).status_code == 401

    expect(region(page, "Timeline")).to_contain_text("Live")
    assert page.request.get(page.get_by_role("link", name="Large payload").get_attribute("href")).ok


def test_behind_an_identity_proxy_the_bearer_token_is_enough(visit, stack, project):
    offer = project.offer()
    page = visit(None, project.session, extra_http_headers=stack.as_user(project.owner))
    expect(region(page, "Timeline")).to_contain_text("Live")

    button(card(page, offer), "Accept").click()

    reaches(card(page, offer), "active")
    expect(button(page, "Sign out")).to_have_count(0)


@pytest.mark.parametrize("proxied", [False, True], ids=["cookie", "proxy"])
def test_a_form_on_another_port_decides_nothing(visit, stack, project, proxied):
    offer = project.offer()
    action = f"{stack.url}{project.session}/handoffs/{offer['id']}/accept"

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<form method="post" action="{action}"><button>Go</button></form>'.encode())

    page = visit(None, extra_http_headers=stack.as_user(project.owner)) if proxied else visit(project.owner)
    with ThreadingHTTPServer((LOOPBACK, 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, args=(0.05,), daemon=True).start()
        page.goto(f"http://{LOOPBACK}:{neighbour.server_port}/")
        neighbour.shutdown()

    with page.expect_response(action) as answer:
        button(page, "Go").click()

    assert answer.value.status == 403
    assert project.read(offer)["status"] == "offered"


def test_the_kept_demo_prints_a_link_to_waiting_offers(visit, tmp_path):
    demo = Process(["demo", "--keep"], tmp_path / "demo.log", home=tmp_path)
    try:
        link = eventually(lambda: re.search(r"(http\S+token=\S+)\n", demo.output))[1]
        page = visit(None)
        page.goto(link)
        waiting = region(page, "Needs attention").get_by_role("article")
        button(waiting.first, "Accept").click()
        reaches(waiting.first, "active")
    finally:
        demo.stop()
