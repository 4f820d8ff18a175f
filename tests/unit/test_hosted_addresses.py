import pytest

from domain.errors import InvalidInput
from domain.hosted_addresses import locate
from domain.repositories import Provider

GITHUB, GITLAB = Provider.GITHUB, Provider.GITLAB


@pytest.mark.parametrize("provider", [GITHUB, GITLAB])
@pytest.mark.parametrize(
    "typed",
    [
        "acme/shop",
        " acme/shop.git\n",
        "/acme/shop/",
        "acme/shop/tree/main",
        "HOST/acme/shop",
        "www.HOST/acme/shop",
        "http://HOST/acme/shop",
        "HTTPS://WWW.HOST/acme/shop.git/",
        "https://HOST:443/acme/shop",
        "https://ann@HOST/acme/shop.git",
        "https://HOST/acme/shop?tab=readme#install",
        "https://HOST/acme/shop/tree/feature/a%20b",
        "https://HOST/acme/shop/-/tree/main?ref_type=heads",
        "HOST/acme/shop/blob/main/a@b:c.md#L3",
        "git@HOST:acme/shop.git",
        "HOST:acme/shop",
        "ssh://git@HOST/acme/shop.git",
        "ssh://git@HOST:22/acme/shop.git",
        "git+https://HOST/acme/shop.git",
        "git://HOST/acme/shop",
    ],
)
def test_every_way_to_copy_an_address_gives_the_same_repository(provider, typed):
    found = locate(provider, typed.replace("HOST", f"{provider}.com"), None)
    assert (found.external_id, found.url) == ("acme/shop", f"https://{provider}.com/acme/shop.git")
    assert found.default_branch is None


@pytest.mark.parametrize(
    ("provider", "typed", "url"),
    [
        (GITHUB, "github.com/acme/shop/pull/7/files", "https://github.com/acme/shop.git"),
        (GITHUB, "ssh://git@ssh.github.com:443/acme/shop.git", "https://github.com/acme/shop.git"),
        (GITHUB, "acme/acme.github.io", "https://github.com/acme/acme.github.io.git"),
        (GITHUB, "git@github.com:37signals/tree.git", "https://github.com/37signals/tree.git"),
        (GITHUB, "git@github.com:123/shop.git", "https://github.com/123/shop.git"),
        (GITHUB, "git.example.com/acme/shop/issues", "https://git.example.com/acme/shop.git"),
        (GITLAB, "acme/team/shop/-/merge_requests/3", "https://gitlab.com/acme/team/shop.git"),
        (GITLAB, "ann.lee/shop", "https://gitlab.com/ann.lee/shop.git"),
        (GITLAB, "gitlab.com/acme.io/team/shop", "https://gitlab.com/acme.io/team/shop.git"),
        (GITLAB, "Git.Example.com/Acme/shop", "https://git.example.com/Acme/shop.git"),
        (GITLAB, "git.example.com:8443/acme/shop", "https://git.example.com:8443/acme/shop.git"),
        (GITLAB, "https://git.example.com:443/acme/shop", "https://git.example.com/acme/shop.git"),
        (GITLAB, "http://forge:8080/acme/shop/-/tree/main", "http://forge:8080/acme/shop.git"),
        (GITLAB, "git@git.example.com:acme/team/shop.git", "https://git.example.com/acme/team/shop.git"),
        (GITLAB, "ssh://git@git.example.com:2222/acme/shop", "https://git.example.com/acme/shop.git"),
    ],
)
def test_groups_and_self_hosted_servers_are_kept(provider, typed, url):
    assert locate(provider, typed, None).url == url


@pytest.mark.parametrize(
    ("provider", "typed", "cause"),
    [
        (GITHUB, "https://ann:hunter2@github.com/acme/shop", "password"),
        (GITLAB, "oauth2:hunter2@git.example.com/acme/shop", "password"),
        (GITLAB, "ann:hunter2@gitlab.com:acme/shop", "password"),
        (GITLAB, "https://ann:hunter2/x@gitlab.com/acme/shop", "owner/name"),
        (GITHUB, "https://gitlab.com/acme/shop", "provider gitlab"),
        (GITLAB, "www.github.com/acme/shop", "provider github"),
        (GITLAB, "git@github.com:acme/shop.git", "provider github"),
        *[(GITHUB, typed, "owner/name") for typed in ("shop", "a/b/c", "acme/../shop", "acme/shop?x=1")],
        *[(GITHUB, typed, "owner/name") for typed in ("github.com/acme", "git.example.com/acme", "a/b c")],
        (GITHUB, "https://github.com/orgs/acme/repositories", "owner/name"),
        (GITHUB, "https://gist.github.com/ann/1234", "owner/name"),
        (GITHUB, "https://github.com/acme/shop/../other", "owner/name"),
        *[(GITLAB, typed, "owner/name") for typed in ("gitlab.com/acme", "gitlab.example.com/acme", "/")],
        (GITLAB, "https://gitlab.com/groups/acme/-/issues", "owner/name"),
        (GITLAB, "https://gitlab.com/acme/-/tree/main", "owner/name"),
        (GITLAB, "file:///srv/acme/shop", "owner/name"),
        (GITLAB, "ssh://-oProxyCommand=x/acme/shop", "owner/name"),
        (GITLAB, "https://[git.example.com/acme/shop", "owner/name"),
    ],
)
def test_what_names_no_repository_of_the_provider_is_refused_with_the_cause(provider, typed, cause):
    with pytest.raises(InvalidInput, match=cause) as refused:
        locate(provider, typed, None)
    assert "hunter2" not in str(refused.value)
