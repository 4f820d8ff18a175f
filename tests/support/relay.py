"""A TCP relay on loopback whose connections can go silent, as behind a proxy whose server is gone."""

import select
import socket
from contextlib import suppress
from threading import Event, Thread


class Relay:
    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listening = socket.create_server(("127.0.0.1", 0))
        self.port = self._listening.getsockname()[1]
        self._silent, self._spell_over = Event(), Event()
        Thread(target=self._accept, daemon=True).start()

    def go_silent(self):
        """Open connections and new ones stay open, and nothing passes."""
        self._silent.set()

    def reopen(self):
        """New connections pass again. The silent ones stay so, until their client gives them up."""
        self._spell_over.set()
        self._silent, self._spell_over = Event(), Event()

    def address(self):
        return f"127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._spell_over.set()
        with suppress(OSError):
            self._listening.shutdown(socket.SHUT_RDWR)
        self._listening.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                Thread(target=self._relay, args=[self._listening.accept()[0]], daemon=True).start()

    def _relay(self, client):
        silent, spell_over = self._silent, self._spell_over
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            other = {client: server, server: client}
            for each in other:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (ready := select.select(other, [], [])[0]) and not silent.is_set():
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)
            spell_over.wait()
            while client.recv(65536):
                pass
