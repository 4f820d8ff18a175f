"""HANDOFF_HOME: the secrets made at first start, and where the running `handoff up` has its parts.

Terminal commands load this, so it imports the settings and any library only where it needs them.
"""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from service.failure import Failure
from service.variables import given

if TYPE_CHECKING:
    from service.settings import Settings

_SECRETS = "secrets.json"
_RUNNING = "running.json"
_RUNNING_PATHS = {"repos_dir", "adopt_dir", "pipeline"}
_RUNNING_NAMES = _RUNNING_PATHS | {
    *("host", "port", "url", "database_url", "engine_url", "service_token_header"),
    *("temporal_address", "temporal_namespace", "temporal_ui_url", "jwt_issuer", "jwt_audience"),
}
_MADE_AT_FIRST_START = ("service_token", "jwt_secret", "signal_secret", "postgres_password")


def load_settings() -> Settings:
    """The environment, with the home's values for whatever it leaves unset."""
    from service.settings import from_environment

    settings = from_environment()
    kept = _kept_in(settings.home)
    return completed(settings, kept | {name: Path(kept[name]) for name in _RUNNING_PATHS if name in kept})


def glance() -> dict[str, Any]:
    """The same values, with no defaults and unchecked. Leave any that is not plain to `load_settings`."""
    found = given()
    return _kept_in(Path(found.get("home") or default_folder()).expanduser()) | found


def default_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("handoff")


def public_url() -> str:
    glanced = given() if "url" in given() else glance()
    url: str = glanced.get("url") or f"http://{glanced.get('host', '127.0.0.1')}:{glanced.get('port', 8400)}"
    plain = re.fullmatch(r"https?://(?!0)[\w.-]+(?::([1-9]\d*))?(/[\w./-]*)?", url, re.ASCII)
    return url.rstrip("/") if plain and int(plain[1] or 0) < 2**16 else load_settings().public_url


def _kept_in(home: Path) -> dict[str, Any]:
    if (home / _SECRETS).exists():
        with suppress(Failure, OSError):  # Reading a home that is not ours to change exposes nothing more.
            make_private(home)
    return _read(home / _SECRETS) | _read(home / _RUNNING)


def completed(settings: Settings, defaults: dict[str, Any]) -> Settings:
    unset = type(settings).model_fields.keys() - settings.model_fields_set
    if settings.jwks_url:
        unset -= {"jwt_secret"}
    return settings.model_copy(update={name: value for name, value in defaults.items() if name in unset})


def admins(settings: Settings) -> frozenset[str] | None:
    """Who may create a workspace. None is anyone: only the operator has the home's secret."""
    if settings.jwt_secret and settings.jwt_secret == _read(settings.home / _SECRETS).get("jwt_secret"):
        return None
    return frozenset(settings.admins)


def make_private(home: Path) -> None:
    """Also one that somebody made beforehand, with the usual mode."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = home.stat()
    if not status.st_mode & 0o077:
        return
    # Root could close /tmp, or another user's folder, to everyone else.
    if status.st_mode & stat.S_ISVTX or status.st_uid != os.geteuid():
        raise Failure(
            f"{home} is open to other users, and is shared or somebody else's, so it cannot hold secrets. "
            f"Set HANDOFF_HOME to a folder of this user's own, such as {home / 'handoff'}."
        )
    home.chmod(0o700)


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Two servers on one data folder would damage each other."""
    from filelock import FileLock, Timeout

    make_private(home)
    try:
        lock = FileLock(home / "lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise Failure(
            f"Another `handoff up` is using {home}. Stop it, or set HANDOFF_HOME to another."
        ) from None
    with lock:
        try:
            yield
        finally:
            (home / _RUNNING).unlink(missing_ok=True)


def ensure_secrets(home: Path) -> dict[str, Any]:
    import secrets

    kept = _read(home / _SECRETS)
    if missing := {name: secrets.token_hex(32) for name in _MADE_AT_FIRST_START if name not in kept}:
        _write(home / _SECRETS, kept | missing)
    return kept | missing


def note_running(settings: Settings) -> None:
    """So that other commands on this home find the parts with no setting of their own."""
    parts = settings.model_dump(mode="json", include=_RUNNING_NAMES, exclude_none=True)
    # Unlike a demo engine's address, this one is worth keeping for the next start.
    _write(settings.home / _RUNNING, parts | {"own_engine_url": given().get("engine_url")})


def _read(path: Path) -> dict[str, Any]:
    try:
        values: dict[str, Any] = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return {}
    except ValueError as error:
        raise Failure(f"{path} is not valid JSON: {error}.") from None
    return values


def _write(path: Path, values: dict[str, Any]) -> None:
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        json.dump(values, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
