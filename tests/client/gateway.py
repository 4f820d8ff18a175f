"""A proxy in front of Handoff that can fail as real ones do."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from service.embedded.process import LOOPBACK

PASS, HANG_UP, LOSE_ANSWER = "pass", "hang up", "lose the answer"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class Gateway:
    """Each request meets the next of `faults`, or else `fault`: one of the three above, or a status."""

    def __init__(self, deployment):
        self.fault, self.faults, self.requests = PASS, [], []
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            def pass_on(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                fault = gateway.faults.pop(0) if gateway.faults else gateway.fault
                gateway.requests.append((self.command, self.path, self.headers))
                status, content = fault, b"<html>The proxy's own page</html>"
                if fault in (PASS, LOSE_ANSWER):
                    answer = deployment.http.request(
                        self.command, self.path, content=body, headers=dict(self.headers)
                    )
                    status, content = answer.status_code, answer.content
                if fault not in (HANG_UP, LOSE_ANSWER):
                    with suppress(OSError):
                        self.send_response(status)
                        self.send_header("Content-Type", "application/json")
                        self.send_header("Content-Length", str(len(content)))
                        self.send_header("Location", "/elsewhere")
                        self.end_headers()
                        self.wfile.write(content)

            do_GET = do_POST = pass_on

            def log_message(self, *_):
                pass

        self._server = _Server((LOOPBACK, 0), Handler)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"

    def sent(self, ending):
        """The headers of each request to a path with this ending."""
        return [headers for _, path, headers in list(self.requests) if path.split("?")[0].endswith(ending)]

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
