"""How many git processes run at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from uuid import UUID
from weakref import WeakValueDictionary

from api.git_http.refusals import Unavailable

IN_ALL, FOR_ONE_PROJECT = 16, 8
_WAIT_SECONDS = 60


class Places:
    """One project's slow clients, or its folder that hangs, leave places for the others."""

    def __init__(self) -> None:
        self._all = asyncio.Semaphore(IN_ALL)
        self._own: WeakValueDictionary[UUID, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def one(self, project_id: UUID) -> AsyncIterator[None]:
        own = self._own.setdefault(project_id, asyncio.Semaphore(FOR_ONE_PROJECT))
        async with AsyncExitStack() as taken:
            try:
                async with asyncio.timeout(_WAIT_SECONDS):
                    await taken.enter_async_context(own)
                    await taken.enter_async_context(self._all)
            except TimeoutError:
                raise Unavailable("Too many clones and pushes are under way. Try again shortly.") from None
            yield
