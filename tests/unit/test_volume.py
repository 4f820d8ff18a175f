import pytest

from activities.volume import Volume


def repository(folder, name, *, exists=True):
    if exists:
        (folder / name).mkdir(parents=True)
        (folder / name / "HEAD").touch()
    return (folder / name).as_uri()


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "disk é 100%").mkdir()
    return Volume(tmp_path / "disk é 100%" / "repositories", tmp_path / "home")


@pytest.mark.parametrize(
    ("here", "missing", "away"), [(0, 0, False), (0, 1, True), (1, 1, False), (1, 2, True)]
)
def test_the_volume_is_away_when_most_repositories_are(volume, here, missing, away):
    made = [repository(volume.folder, str(n), exists=n < here) for n in range(here + missing)]
    assert volume.is_away(made) == away


def test_the_folder_may_change_while_its_repositories_move_along_or_stay_behind(volume, tmp_path):
    old = tmp_path / "old é"
    made = [repository(old, "a")]
    assert not volume.is_away(made)
    old.rename(volume.folder)
    assert not volume.is_away(made)


def test_before_the_first_repository_a_restarted_worker_remembers_the_disk(volume, tmp_path):
    volume.note_unless_replaced()
    disk = volume.folder.parent
    aside = disk.rename(tmp_path / "aside")
    disk.mkdir()

    volume.note_unless_replaced()

    assert volume.is_away([])
    assert not Volume(tmp_path / "another", volume.home).is_away([])
    aside.replace(disk)
    assert not volume.is_away([])
