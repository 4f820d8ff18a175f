"""What stands between a terminal and the API."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from service.embedded.process import LOOPBACK


@contextmanager
def gateway(answer, idle_seconds=None, hung_up=lambda: None, certificate=None):
    """`answer` gets the request, and gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, timeout = "HTTP/1.1", idle_seconds

        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for header in ({"Content-Length": len(body)} | headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        def close_request(self, request):
            super().close_request(request)
            hung_up()

    with Server((LOOPBACK, 0), Handler) as server:
        if certificate:
            (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
