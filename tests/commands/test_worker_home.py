import stat

import pytest

from tests.support.project import ok


@pytest.mark.parametrize("made_beforehand", [False, True])
def test_a_lone_worker_keeps_its_repositories_in_a_private_home(deploy, made_beforehand):
    deployment = deploy(repos_dir=None)
    home = deployment.settings["home"]
    if made_beforehand:
        home.mkdir()
        home.chmod(0o755)
    deployment.start("worker")
    deployment.start("api")
    project = deployment.project()

    ok(project.post(f"{project.path}/git/local/repository"))

    assert stat.S_IMODE(home.stat().st_mode) == 0o700 and any((home / "repositories").iterdir())
