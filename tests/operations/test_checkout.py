import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_checkout_with_windows_line_ends_leaves_the_deploy_scripts_as_they_are(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    for attributes in ROOT.glob(".gitattributes"):
        shutil.copy(attributes, tmp_path)

    for command in ("init -q", "add .", "checkout-index --all --prefix=windows/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command.split()], cwd=tmp_path, check=True)

    for script in (ROOT / "deploy").iterdir():
        assert (tmp_path / "windows/deploy" / script.name).read_bytes() == script.read_bytes()
