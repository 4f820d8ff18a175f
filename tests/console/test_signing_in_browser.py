import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from service.embedded.process import LOOPBACK
from tests.console.browsing import button, card, login_link, reaches, region
from tests.support.deployment import Process
from tests.support.waiting import eventually


def test_a_link_signs_in_once_and_signing_out_says_how_to_come_back(visit, stack):
    page, link = visit(None), login_link(stack, "ana")
    expect(page.get_by_text("handoff login")).to_be_visible()

    page.goto(link)
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert "token" not in page.url and page.evaluate("document.cookie") == ""

    button(page, "Sign out").click()
    expect(page.get_by_text("handoff login")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_have_text("This sign-in link has already been used.")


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
        link = eventually(lambda: re.search(r"(http\S+token=\S+)\n", demo.output), 120)[1]
        page = visit(None)
        page.goto(link)
        waiting = region(page, "Waiting").get_by_role("article")
        button(waiting.first, "Accept").click()
        reaches(waiting.first, "active")
    finally:
        demo.stop()
