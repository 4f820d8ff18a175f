"""Reads as much of the settings as is valid, and names all that is not."""

import os
import re
from difflib import get_close_matches
from urllib.parse import urlsplit

from operations.report import Finding, Level, ok, problem
from service import home, pipeline_file
from service.failure import Failure
from service.settings import Settings

_VARIABLES = {f"HANDOFF_{name.upper()}": name for name in Settings.model_fields}
_NEEDED = ("database_url", "temporal_address", "engine_url", "service_token", "signal_secret", "jwt_secret")


def read() -> tuple[Settings | None, list[Finding]]:
    settings, findings, wrong = _without_the_wrong_ones()
    if settings is None:
        return None, findings
    # The home may have a value for a wrong setting, and checking that one would mislead.
    settings = settings.model_copy(update=dict.fromkeys(wrong & set(_NEEDED)))
    try:
        pipeline_file.load(settings.pipeline)
    except Failure as failure:
        advice = "Correct it. `handoff pipeline check FILE` names each mistake."
        findings.append(problem(str(failure), advice))
        settings = settings.model_copy(update={"pipeline": None})
    excused = wrong | ({"jwt_secret"} if settings.jwks_url or "jwks_url" in wrong else set())
    if unset := [name for name in _NEEDED if getattr(settings, name) is None and name not in excused]:
        advice = f"Give this command the settings of the service, or start `handoff up` on {settings.home}."
        variables = ", ".join(f"HANDOFF_{name.upper()}" for name in unset)
        findings.append(problem(f"Not set: {variables}.", advice))
    if settings.adopt_dir and not os.path.isdir(settings.adopt_dir):  # noqa: PTH112 (this one never raises)
        findings.append(
            problem(f"HANDOFF_ADOPT_DIR {settings.adopt_dir} is no folder.", "Make it, or unset it.")
        )
    return settings, (findings or [ok("Valid and complete.")]) + _notes(settings)


def _without_the_wrong_ones() -> tuple[Settings | None, list[Finding], set[str]]:
    """Each failure names its variables. They are dropped from this process, and the rest is read again."""
    findings: list[Finding] = []
    wrong: set[str] = set()
    while True:
        try:
            return home.load_settings(), findings, wrong
        except (Failure, OSError) as failure:
            named = set(re.findall(r"HANDOFF_[A-Z_]+", str(failure))) & _VARIABLES.keys()
            fields = {_VARIABLES[variable] for variable in named}
            if not fields & wrong:
                findings.append(problem(str(failure), "Correct it. No Handoff process starts like this."))
            wrong |= fields
            if not [os.environ.pop(variable) for variable in list(os.environ) if variable.upper() in named]:
                return None, findings, wrong


def _notes(settings: Settings) -> list[Finding]:
    notes = []
    for variable in sorted(os.environ.keys() - pipeline_file.load(settings.pipeline).destinations):
        if variable.startswith("HANDOFF_") and variable.upper() not in _VARIABLES:
            near = get_close_matches(variable, _VARIABLES, n=1, cutoff=0.8)
            advice = f"Did you mean {near[0]}?" if near else None
            notes.append(Finding(Level.NOTE, f"{variable} is no setting, and is ignored.", advice))
    if (settings.jwt_secret or settings.jwks_url) and home.admins(settings) == frozenset():
        advice = "Set HANDOFF_ADMINS to the user ids of those who may."
        notes.append(Finding(Level.NOTE, "Nobody may create a workspace.", advice))
    if settings.jwks_url and not settings.jwt_audience:
        advice = "Set HANDOFF_JWT_AUDIENCE to Handoff's client id at the identity provider."
        notes.append(
            Finding(Level.NOTE, "Tokens with an `aud` are refused, and every ID token has one.", advice)
        )
    if settings.service_token_also_accepted:
        advice = "Unset HANDOFF_SERVICE_TOKEN_ALSO_ACCEPTED once the rotation is over."
        notes.append(Finding(Level.NOTE, "Two service tokens are accepted.", advice))
    if "," in (settings.webhook_secret or ""):
        advice = "Take the old one out of HANDOFF_WEBHOOK_SECRET once the rotation is over."
        notes.append(Finding(Level.NOTE, "Notifications are signed with several secrets.", advice))
    if (
        settings.service_token_header.lower() == "authorization"
        and urlsplit(settings.engine_url or "").username
    ):
        text = "The credentials in HANDOFF_ENGINE_URL are not sent: the service token takes their header."
        notes.append(Finding(Level.NOTE, text, "To send both, change HANDOFF_SERVICE_TOKEN_HEADER."))
    return notes
