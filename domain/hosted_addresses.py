"""Reads a GitHub or GitLab repository out of whatever address a person copied."""

import re
from urllib.parse import SplitResult, urlsplit

from domain.repositories import Location, NotAdoptable, Provider

_OWN_HOSTS = {Provider.GITHUB: "github.com", Provider.GITLAB: "gitlab.com"}
_SAME_HOST = ("", "www.", "ssh.", "altssh.")
_SCHEMES = ("https", "http", "ssh", "git")
_HOST = re.compile(r"[a-z0-9][a-z0-9_.-]*|[0-9a-f:]+")
_SEGMENT = re.compile(r"(?!\.*$)[A-Za-z0-9_.-]+")
# `git@host:owner/name`. With no user, digits after the colon are a port.
_SCP = re.compile(r"([^/@]+@[^/@:]+|[^/@:]+(?=:(?!\d+/))):(?![^/]*@)(.*)")
# GitLab lets no project or subgroup have these names, so they can only begin a page.
_PAGES = {"-", "tree", "blob", "blame", "commits", "raw", "wikis"}
_NO_OWNERS = {
    Provider.GITHUB: {"orgs", "users", "settings", "topics"},
    Provider.GITLAB: {"groups", "users", "dashboard", "explore"},
}
_NO_REPOSITORY = "must be owner/name, or the address of a repository"


def locate(provider: Provider, typed: str, default_branch: str | None) -> Location:
    """No refusal repeats what was typed, since that may hold a secret."""
    typed = typed.strip()
    try:
        address = _as_url(provider, typed)
        server = _server(provider, address) if address else f"https://{_OWN_HOSTS[provider]}"
    except ValueError:
        raise NotAdoptable(_NO_REPOSITORY) from None
    name = _name(provider, address.path if address else typed, is_page=address is not None)
    url = f"{server}/{name}.git"
    return Location(provider=provider, external_id=name, url=url, default_branch=default_branch)


def _as_url(provider: Provider, typed: str) -> SplitResult | None:
    """None where it names no host."""
    if "://" in typed:
        return urlsplit(typed.removeprefix("git+"))
    if scp := _SCP.fullmatch(typed):
        return urlsplit(f"ssh://{scp[1]}/{scp[2]}")
    first, *rest = typed.lower().rstrip("/").split("/")
    # A GitLab owner may have a dot too, as in `ann.lee/shop`.
    owner = provider == Provider.GITLAB and len(rest) == 1 and not re.search(r"(^|\.)git(lab|hub)?\.", first)
    return urlsplit(f"https://{typed}") if ":" in first or ("." in first and not owner) else None


def _server(provider: Provider, address: SplitResult) -> str:
    if address.password is not None:
        raise NotAdoptable("must not hold a password or a token, since every viewer sees the address")
    host, port = (address.hostname or "").removesuffix("."), address.port
    if address.scheme not in _SCHEMES or not _HOST.fullmatch(host):
        raise NotAdoptable(_NO_REPOSITORY)
    for owner, own_host in _OWN_HOSTS.items():
        if f".{host}".endswith(f".{own_host}"):
            if owner != provider:
                raise NotAdoptable(f"is on {own_host}, so adopt it with the provider {owner}")
            if host.removesuffix(own_host) not in _SAME_HOST:
                raise NotAdoptable(_NO_REPOSITORY)
            return f"https://{own_host}"
    scheme, usual_port = ("http", 80) if address.scheme == "http" else ("https", 443)
    host = f"[{host}]" if ":" in host else host
    # SSH's port says nothing of the web server's.
    keeps_port = address.scheme == scheme and port not in (None, usual_port)
    return f"{scheme}://{host}:{port}" if keeps_port else f"{scheme}://{host}"


def _name(provider: Provider, path: str, *, is_page: bool) -> str:
    """GitLab nests groups. On GitHub, all that follows the name in an address is a page."""
    segments = [each for each in path.split("/") if each]
    ends = (at for at, each in enumerate(segments) if each == "-" or (at >= 2 and each in _PAGES))
    name = "/".join(segments[: 2 if is_page and provider == Provider.GITHUB else next(ends, None)])
    parts = name.removesuffix(".git").split("/")
    if (
        len(parts) < 2
        or (provider == Provider.GITHUB and len(parts) > 2)
        or not all(map(_SEGMENT.fullmatch, parts))
        or parts[0] in _NO_OWNERS[provider]
        or ".." in segments
    ):
        raise NotAdoptable(_NO_REPOSITORY)
    return "/".join(parts)
