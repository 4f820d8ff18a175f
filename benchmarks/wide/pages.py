"""The console's pages in Chromium, each loaded with an empty cache."""

import asyncio
from importlib import import_module

from benchmarks.seeding import PROJECT_NAME
from benchmarks.wide.scene import Scene
from domain.links import provisioning_page

_WATCH = """
new MutationObserver(() => window.changedAt = performance.now())
    .observe(document, {childList: true, characterData: true, subtree: true})
"""
_HAS_SETTLED = "() => performance.now() - window.changedAt > 400 && window.changedAt"


async def tour(scene: Scene) -> None:
    await scene.system.drain()
    await asyncio.to_thread(_load_each, scene)


def _load_each(scene: Scene) -> None:
    project = f"/#/projects/{scene.place.project}"
    workspace = f"/#/workspaces/{scene.workspace}"
    # Each with words that show only once its data has come. The first load only warms the browser up.
    pages = (
        (None, "/", PROJECT_NAME),
        ("Inbox", "/", PROJECT_NAME),
        ("Inbox, searched", f"/#/?q={scene.place.project}", PROJECT_NAME),
        ("History", "/#/history", PROJECT_NAME),
        ("History, searched", "/#/history?q=infra&state=offered", PROJECT_NAME),
        ("Projects", "/#/projects", PROJECT_NAME),
        ("Project", project, PROJECT_NAME),
        ("Session", f"{project}/sessions/{scene.place.session}", PROJECT_NAME),
        ("Repository", provisioning_page(scene.place.project), PROJECT_NAME),
        ("Project members", f"{project}/members", PROJECT_NAME),
        ("Engine keys", f"{project}/keys", PROJECT_NAME),
        ("Project settings", f"{project}/settings", PROJECT_NAME),
        ("Workspaces", "/#/workspaces", "New workspace"),
        ("Workspace", workspace, PROJECT_NAME),
        ("Workspace members", f"{workspace}/members", "What roles allow"),
        ("Audit", f"{workspace}/audit", "Your role"),
    )
    # By name, to keep the tests' unannotated code out of the type check.
    with import_module("tests.support.browser").chromium() as browser:
        for name, path, words in pages:
            with browser.new_page(extra_http_headers=scene.driver.as_user) as page:
                page.add_init_script(_WATCH)
                page.goto(scene.system.url + path)
                page.get_by_text(words).filter(visible=True).first.wait_for()
                milliseconds = page.wait_for_function(_HAS_SETTLED, polling=100).json_value()
            if name:
                scene.seconds[name].append(milliseconds / 1000)
