"""The client as a package of its own."""

import ast
import inspect
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import handoff_client
import pytest
from handoff_client import _glossary
from handoff_client.engine import _folded

from domain.auto_accept import Reason
from domain.handoffs import Outcome
from domain.pipeline import folded
from tests.support.git import git

SOURCE = Path(__file__).parents[2] / "client"


def run(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_installs(tmp_path, origin):
    checkout, target = tmp_path / "checkout", tmp_path / "installed"
    shutil.copytree(SOURCE, checkout / "client", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    if origin == "wheel":
        run("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=checkout / "client")
        [requirement] = tmp_path.glob("*.whl")
        with zipfile.ZipFile(requirement) as wheel:
            assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"handoff_client"}
    else:
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the client"]):
            git("-C", checkout, *command)
        requirement = f"git+{checkout.as_uri()}#subdirectory=client"

    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile")
    run("-m", "pip", "--isolated", "install", *offline, "--target", target, requirement)

    script = (
        "import importlib.metadata, handoff_client; "
        "print(handoff_client.__file__, *importlib.metadata.requires('handoff-client'))"
    )
    place, *requirements = run("-c", script, cwd=target).split()
    assert Path(place).is_relative_to(target) and (target / "handoff_client/py.typed").exists()
    assert [each.partition("<")[0] for each in requirements] == ["httpx", "pydantic"]


def test_it_imports_only_httpx_and_pydantic():
    imported = {
        name.split(".")[0]
        for path in SOURCE.glob("handoff_client/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([each.name for each in node.names] if isinstance(node, ast.Import) else [node.module])
    }

    assert imported - sys.stdlib_module_names == {"handoff_client", "httpx", "pydantic", "pydantic_core"}


@pytest.mark.parametrize("name", ["Client", "Session", "UserClient", "UserSession"])
def test_each_blocking_class_has_its_async_twins_methods_and_arguments(name):
    def methods(kind):
        return {
            method.replace("aclose", "close"): list(inspect.signature(function).parameters.values())[1:]
            for method, function in inspect.getmembers(kind, inspect.isfunction)
            if not method.startswith("_")
        }

    assert methods(getattr(handoff_client, name)) == methods(getattr(handoff_client, f"Async{name}"))


def test_it_knows_the_services_codes_and_matches_agents_as_the_service_does():
    english = {Reason.AMENDED, Reason.CONDITION_FAILED, Reason.LIMIT_REACHED}
    assert {code for code in (*Reason, *Outcome) if _glossary.code(code) == code} == english

    for name in (" Dev  Lead", "dev_lead", "ＱＡ", "Revisa\u0303o", "Straße"):
        assert _folded(name) == folded(name)
