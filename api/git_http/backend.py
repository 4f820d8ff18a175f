"""One request, passed to `git http-backend` as CGI, and its answer passed back. Both are streamed."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path

import structlog
from fastapi import Response
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from api.git_http import disk, program
from api.git_http.callers import GitCaller
from api.git_http.places import Places
from api.git_http.refusals import Unavailable, as_text
from domain.errors import Refusal

log = structlog.get_logger()

FETCH, PUSH = "git-upload-pack", "git-receive-pack"

# With no byte either way. While git computes, it sends one every 5 s.
_IDLE_SECONDS = 60
# For git to remove a push that was cut short. A signal could interrupt that.
_TIDYING_SECONDS = 10
_CHUNK_BYTES = 256 * 1024
_LOGGED_BYTES = 500
_PASSED_ON = {
    "content-type": "CONTENT_TYPE",
    "content-encoding": "HTTP_CONTENT_ENCODING",
    "git-protocol": "GIT_PROTOCOL",
}
_UNREADABLE = "Git cannot open the repository on the API's machine. `handoff doctor` and its log say why."


class Exchange(Response):
    def __init__(self, caller: GitCaller, service: str, repository: Path, *, adopted: bool) -> None:
        super().__init__()
        self._request = caller.request
        self._project_id = caller.project_id
        self._service = service
        self._repository = repository
        self._adopted = adopted
        self._lists_refs = caller.request.method == "GET"
        self._writes = service == PUSH and not self._lists_refs
        self._answering = False
        self._complaint = b""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        places: Places = self._request.app.state.git_places
        try:
            if obstacle := program.obstacle():
                raise Unavailable(obstacle)
            async with places.one(self._project_id):
                await self._run(send)
        except Refusal as refusal:
            said = self._complaint.decode(errors="replace").strip() or None
            log.warning("git.failed", project_id=str(self._project_id), error=str(refusal), git_said=said)
            # Otherwise the server drops the connection, which tells git that the answer is not whole.
            if not self._answering:
                await as_text(self._request, refusal)(scope, receive, send)

    def _environment(self) -> dict[str, str]:
        headers = self._request.headers
        return program.environment(self._repository) | {
            "REQUEST_METHOD": self._request.method,
            "PATH_INFO": "/info/refs" if self._lists_refs else f"/{self._service}",
            "QUERY_STRING": f"service={self._service}",
            **{variable: headers[name] for name, variable in _PASSED_ON.items() if name in headers},
        }

    async def _run(self, send: Send) -> None:
        git = await asyncio.create_subprocess_exec(
            *program.command(adopted=self._adopted),
            env=self._environment(),
            cwd="/",
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=_CHUNK_BYTES,
            start_new_session=True,
        )
        complaints = asyncio.create_task(self._keep_complaint(git))
        try:
            async with asyncio.timeout(_IDLE_SECONDS) as self._idle, asyncio.TaskGroup() as tasks:
                feeding = tasks.create_task(self._feed(git))
                await self._answer(git, send)
                feeding.cancel()
        except TimeoutError:
            raise Unavailable(f"Neither the client nor the repository moved for {_IDLE_SECONDS} s.") from None
        except ExceptionGroup as errors:
            if not isinstance(error := errors.exceptions[0], ClientDisconnect):
                raise error from None
        finally:
            await _end(git, _TIDYING_SECONDS if self._writes else 0.1)
            await complaints

    def _moved(self) -> None:
        if not self._idle.expired():
            self._idle.reschedule(asyncio.get_running_loop().time() + _IDLE_SECONDS)

    async def _keep_complaint(self, git: Process) -> None:
        assert git.stderr
        while said := await git.stderr.read(_CHUNK_BYTES):
            self._complaint = (self._complaint + said)[-_LOGGED_BYTES:]

    async def _feed(self, git: Process) -> None:
        assert git.stdin
        async for chunk in self._request.stream():
            # Where git has refused and gone, the client reads why only once it has sent everything.
            if not git.stdin.is_closing():
                self._moved()
                with suppress(ConnectionError):
                    git.stdin.write(chunk)
                    await git.stdin.drain()
        git.stdin.close()
        # A push that has arrived whole is carried through.
        if not self._writes and (await self._request.receive())["type"] == "http.disconnect":
            raise ClientDisconnect

    async def _answer(self, git: Process, send: Send) -> None:
        assert git.stdout
        start = await _read_head(git.stdout)
        held = bytearray()
        if self._writes:  # The report says that the push is taken, so it waits until that is on the disk.
            while chunk := await git.stdout.read(_CHUNK_BYTES):
                self._moved()
                held += chunk
            await disk.make_durable(self._repository)
        self._answering = True
        await send(start)
        while chunk := await git.stdout.read(_CHUNK_BYTES):
            self._moved()
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": bytes(held)})


async def _read_head(output: asyncio.StreamReader) -> Message:
    try:
        lines = (await output.readuntil(b"\r\n\r\n")).strip().split(b"\r\n")
    except asyncio.IncompleteReadError:
        raise Unavailable(_UNREADABLE) from None
    headers = {name.lower(): value for name, _, value in (line.partition(b": ") for line in lines)}
    status = int(headers.pop(b"status", b"200")[:3])
    if status == 404 or status >= 500:
        raise Unavailable(_UNREADABLE)
    return {"type": "http.response.start", "status": status, "headers": list(headers.items())}


async def _end(git: Process, grace: float) -> None:
    """With its children. One that the kernel cannot end keeps its place, so that they do not pile up."""
    assert git.stdin and git.stdout
    git.stdin.close()
    terminating = asyncio.get_running_loop().call_later(grace, _terminate, git)
    while await git.stdout.read(_CHUNK_BYTES):
        pass
    await git.wait()
    terminating.cancel()


def _terminate(git: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(git.pid, signal.SIGTERM)
