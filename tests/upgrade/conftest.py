from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from shutil import copy

import pytest

from tests.support.deployment import HANDOFF
from tests.upgrade import released
from tests.upgrade.installation import Installation
from tests.upgrade.scene import Scene


@pytest.fixture(scope="package")
def install(tmp_path_factory):
    with ExitStack() as exits:
        logs = tmp_path_factory.mktemp("upgrade-logs")
        yield lambda name, command, home: Installation(command, home, logs / f"{name}.log", exits)


@pytest.fixture(scope="package")
def scene(install, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    return Scene(install("released", released.unpack(folder / "code"), folder / "home"), folder / "backup")


@pytest.fixture(scope="package")
def upgrades(install, scene, tmp_path_factory):
    """Today's code on the old home, and on a new one with the old backup. Side by side, since both wait."""
    home = install("home", [HANDOFF], scene.old.home)
    restored = install("backup", [HANDOFF], tmp_path_factory.mktemp("restored"))
    copy(home.home / "secrets.json", restored.home)

    def start(new):
        if new is restored:
            new.run("restore", scene.backup)
        new.up()
        for handoff in (*scene.offers, scene.activating, scene.failed):
            new.until_a_worker_has(handoff)
        # Read while the engine still fails, and before any test acts.
        new.answers = {path: new.get(path) for path in scene.answers}
        _, new.rows = new.tables(scene.keys)
        new.engine.answer_to_start = lambda call: 202

    with ThreadPoolExecutor() as pool:
        list(pool.map(start, (home, restored)))
    return {"home": home, "backup": restored}


@pytest.fixture(params=["home", "backup"])
def new(request, upgrades):
    return upgrades[request.param]
