"""`handoff demo`: the story, on a stack that is thrown away afterwards."""

import asyncio
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from cli.client import ApiClient
from cli.demo import sample
from cli.demo.engine import ScriptedEngine
from cli.demo.story import Story
from cli.up import run_stack, whereabouts
from service import logs, tokens
from service.embedded.process import free_port
from service.embedded.temporal import UI_PORT_OFFSET
from service.settings import Settings, from_environment


async def run_demo(stop: asyncio.Event, keep: bool) -> None:
    logs.configure("error")
    print("Handoff, on real PostgreSQL, Temporal and git. The engine is scripted: no model runs.", flush=True)
    engine = ScriptedEngine()

    async def tell(settings: Settings) -> None:
        agents = ApiClient.as_engine(settings.local_url, settings)
        async with agents, sample.user_client(settings) as person:
            story = Story(person, agents, engine, settings.repositories)
            await story.tell()
            if not keep:
                print("\nThat was all of it. `handoff demo --keep` leaves the stack up to look at.")
                stop.set()
                return
            await story.leave_offers_waiting()
        print(f"\nThe stack stays up until Ctrl-C.\n\n{whereabouts(settings, scripted=True)}")
        print(_invitation(settings), flush=True)

    with TemporaryDirectory(prefix="handoff-demo-") as home:
        # Built without the environment, so that the demo can never touch a real database or engine.
        settings = Settings.model_construct(
            home=Path(home),
            port=free_port(),
            temporal_port=free_port(also_above=UI_PORT_OFFSET),
            runtime_dir=from_environment().runtime_dir,
        )
        await run_stack(settings, stop, engine, tell)


def _invitation(settings: Settings) -> str:
    return (
        f"Offers are waiting. This link signs you in as {sample.USER}, once, within the hour:\n\n"
        f"  {tokens.login_link(settings, sample.USER, 3600)}\n\n"
        f"Or decide them in another terminal, where `handoff login {sample.USER}` prints a new link:\n\n"
        f"  export HANDOFF_HOME={shlex.quote(str(settings.home))}\n"
        f'  export HANDOFF_TOKEN="$(handoff token {sample.USER})"\n'
        "  handoff inbox"
    )
