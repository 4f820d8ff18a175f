"""One connection for all of a command's requests, on the client that is quickest to import."""

import http.client
import ssl
import time
from urllib.parse import SplitResult, urlsplit

from activities.routing import HEADER_BYTES, HEADERS, UnusableProxy, proxy_for, with_credentials_in_headers
from cli.answers import Unanswered, Untrusted
from service.failure import Failure

_PATIENCE_SECONDS = 30
# Servers close a connection that has been idle for a few seconds, as one is while a person confirms.
_IDLE_SECONDS = 1
_KINDS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}

# It has no other way to set them.
vars(http.client).update(_MAXLINE=HEADER_BYTES, _MAXHEADERS=HEADERS)


class Connection:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.url, self._headers = with_credentials_in_headers(url, headers)
        target = urlsplit(self.url)
        self._base, self._used_at = target.path, time.monotonic()
        try:
            if proxy := proxy_for(self.url):
                self._go_through(proxy, target)
            else:
                self._http = _KINDS[target.scheme](target.netloc, timeout=_PATIENCE_SECONDS)
        except UnusableProxy as error:
            raise Failure(f"{error}.") from None
        except http.client.InvalidURL:
            raise Unanswered(self.url) from None

    def _go_through(self, proxy: str, target: SplitResult) -> None:
        address, credentials = with_credentials_in_headers(proxy, {})
        peer, for_proxy = urlsplit(address), {f"Proxy-{name}": each for name, each in credentials.items()}
        if target.scheme == "https":
            self._http = http.client.HTTPSConnection(peer.netloc, timeout=_PATIENCE_SECONDS)
            self._http.set_tunnel(target.netloc, headers=for_proxy)
        else:
            self._http = _KINDS[peer.scheme](peer.netloc, timeout=_PATIENCE_SECONDS)
            self._base, self._headers = self.url, self._headers | for_proxy

    def exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        if time.monotonic() - self._used_at > _IDLE_SECONDS:
            self.close()
        try:
            self._http.request(method, self._base + path, body, self._headers)
            with self._http.getresponse() as response:
                return response.status, response.read()
        except ssl.SSLCertVerificationError as error:
            raise Untrusted(self.url, error.verify_message) from None
        except OSError, http.client.HTTPException, UnicodeError:
            self.close()
            raise Unanswered(self.url) from None
        finally:
            self._used_at = time.monotonic()

    def close(self) -> None:
        """The next request opens it again."""
        self._http.close()
