"""Every route, command, page and client, and the direct Temporal path, on a small project and a large one."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import median

from benchmarks import report
from benchmarks.options import Options
from benchmarks.system import running
from benchmarks.wide import clients, cloning, commands, direct, pages, routes
from benchmarks.wide.scene import LARGE, SMALL, Scene

Tour = Callable[[Scene], Awaitable[None]]


async def run(options: Options) -> None:
    size = LARGE.scaled(options.percent)
    async with running("handoff", "handoff") as systems:
        report.progress("seeding")
        scenes = [await Scene.seeded(systems[0], SMALL), await Scene.seeded(systems[1], size)]
        report.section(
            "Wide",
            "Median ms, worst first. In a path, W is a workspace, P a project, S a session, H a handoff, "
            "A an activation, and IS a session as the engine names it."
            f"\n\n- Small: {SMALL.describe()}.\n- Large: {size.describe()}.",
        )
        # The first tour warms up, and gives the project its repository.
        for scene in scenes:
            await routes.tour(scene)
        if "routes" in options.parts:
            await _compare("Route", routes.tour, scenes, options.repeats)
            _note_untimed(await routes.untimed(scenes[0]))
            await clients.compare(scenes[1], options.repeats)
        if "direct" in options.parts:
            await _compare("Through Temporal", direct.tour, scenes, options.repeats)
        if "everyday" in options.parts:
            await commands.compare_with_bare(scenes, options.repeats)
        if "commands" in options.parts:
            await _compare("Command", commands.tour, scenes, options.runs)
            _note_untimed(commands.untimed(scenes[0]))
        if "pages" in options.parts:
            await _compare("Page, until its last change", pages.tour, scenes, options.runs)
        if "git" in options.parts:
            await cloning.compare(scenes[0], options.runs)


async def _compare(title: str, tour: Tour, scenes: Sequence[Scene], repeats: int) -> None:
    report.progress(f"timing: {title}")
    for scene in scenes:
        scene.seconds.clear()
    for _ in range(repeats):
        for scene in scenes:
            await tour(scene)
    small, large = ({name: median(each) * 1000 for name, each in scene.seconds.items()} for scene in scenes)
    report.table(
        [title, "Small", "Large", "Large / small"],
        (
            [name, f"{small[name]:.1f}", f"{large[name]:.1f}", f"{large[name] / small[name]:.1f}×"]
            for name in sorted(large, key=large.__getitem__, reverse=True)
        ),
    )


def _note_untimed(names: set[str]) -> None:
    if names:
        print(f"\nNot timed here: {', '.join(f'`{name}`' for name in sorted(names))}.")
