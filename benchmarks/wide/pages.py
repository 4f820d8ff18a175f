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
    # The first load only warms the browser up.
    pages = (
        (None, "/"),
        ("Inbox", "/"),
        ("Projects", "/#/projects"),
        ("Project", project),
        ("Session", f"{project}/sessions/{scene.place.session}"),
        ("Provisioning", provisioning_page(scene.place.project)),
    )
    # By name, to keep the tests' unannotated code out of the type check.
    with import_module("tests.support.browser").chromium() as browser:
        for name, path in pages:
            with browser.new_page(extra_http_headers=scene.driver.as_user) as page:
                page.add_init_script(_WATCH)
                page.goto(scene.system.url + path)
                # The project's name shows only once the page's data has come.
                page.get_by_text(PROJECT_NAME).first.wait_for()
                milliseconds = page.wait_for_function(_HAS_SETTLED, polling=100).json_value()
            if name:
                scene.seconds[name].append(milliseconds / 1000)
