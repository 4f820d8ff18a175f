"""The stand-in for an engine, or a webhook's receiver: a real HTTP server that records what it is sent."""

import json
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from service.embedded.process import LOOPBACK, free_port

RESET = "reset"


@dataclass
class Call:
    path: str
    headers: dict
    raw: bytes
    body: dict
    at: float

    @property
    def key(self):
        return self.headers["idempotency-key"]


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        pass  # A caller that was killed mid-request is expected.


class RecordingServer:
    """`answers[projectId]`, else `answer`, gives a Call its status, (status, headers[, body]) or RESET."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.calls = []
        # Calls to the stop route are kept apart, with answers of their own.
        self.stops, self.stop_answers, self.stop_answer = [], {}, lambda call: 200
        self.answers = {}
        self.answer = lambda call: 202
        self._server = None

    def answer_to(self, call):
        if call.path.endswith("/agent/stop"):
            self.stops.append(call)
            return self.stop_answers.get(call.body["projectId"], self.stop_answer)(call)
        self.calls.append(call)
        return self.answers.get(call.body.get("projectId"), self.answer)(call)

    def up(self):
        recorder = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.rfile.read(int(self.headers["content-length"]))
                headers = {name.lower(): value for name, value in self.headers.items()}
                call = Call(self.path, headers, raw, json.loads(raw), time.monotonic())
                answer = recorder.answer_to(call)
                if answer == RESET:
                    self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    self.connection.close()
                    return
                status, extra, body, *_ = (*answer, b"") if isinstance(answer, tuple) else (answer, {}, b"")
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in {**extra, "Content-Length": str(len(body))}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = _Server((LOOPBACK, self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def down(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


def in_turn(*answers):
    """Gives each answer once, and the last from then on."""
    left = list(answers)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]
