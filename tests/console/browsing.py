"""People at browsers, for the console's tests."""

from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from service import tokens
from service.settings import Settings
from tests.support.browser import new_context
from tests.support.waiting import eventually


def login_link(deployment, user, seconds=60):
    return tokens.login_link(Settings(**deployment.settings), user, seconds)


@contextmanager
def visitors(browser, deployment):
    """Yields `visit`. On the way out, no page may have thrown, broken its policy or asked another host."""
    faults = []

    def watch(page):
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))

    def visit(user, path="/", **options):
        """A browser of its own at the console's `path`, signed in by a link unless `user` is None."""
        context = contexts.enter_context(new_context(browser, base_url=deployment.url, **options))
        context.on("page", watch)
        page = context.new_page()
        if user:
            page.goto(login_link(deployment, user))
            expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
        page.goto(f"/#{path.removeprefix('/#')}")
        return page

    with ExitStack() as contexts:
        yield visit
    assert faults == []


def card(page, handoff):
    return page.locator(f"#handoff-{handoff['id']}")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def until_held(page, held, count=1):
    """Playwright calls a route's handler only while this thread waits inside Playwright."""
    eventually(lambda: page.wait_for_timeout(10) or len(held) >= count)


def reaches(handoff_card, state):
    expect(handoff_card).to_have_attribute("data-state", state)


def shows(within, *texts):
    for text in texts:
        expect(within).to_contain_text(text)


def press(control):
    """By keyboard, which unlike a click does not wait until the control is ready for it."""
    expect(control).to_be_enabled()
    control.press("Enter")


def confirm(page, action):
    """By keyboard: the dialog may open with that button under the resting pointer."""
    button(page.get_by_role("dialog"), action).press("Enter")


def look_again(page):
    """As when the tab comes back into sight, which spares a test the wait for the next poll."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def lose_the_answer(page, pattern):
    """The next such request reaches the server, and its answer never comes back."""

    def lose(route):
        assert route.fetch(headers=route.request.headers | {"origin": page.url.partition("/#")[0]}).ok
        route.abort()

    page.route(pattern, lose, times=1)
