"""The story that `handoff demo` tells. Every fact in it is read back from the running system."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import pygit2
from rich.console import Console
from rich.text import Text

from activities.volume import path_of
from cli.client import ApiClient, Json, Refused
from cli.demo import sample
from cli.demo.engine import ScriptedEngine
from service.failure import Failure

_RULES = (
    "A member may borrow five books at a time",
    "A loan lasts 21 days",
    "An overdue book blocks new loans",
    "A reserved book is held for three days",
)
_RECORD = "docs/adr/0001-one-database.md"


class Story:
    def __init__(
        self, person: ApiClient, agents: ApiClient, engine: ScriptedEngine, repositories: Path
    ) -> None:
        self._person, self._agents, self._engine, self._repositories = person, agents, engine, repositories
        self._console = Console(highlight=False)
        self._chapters = self._seq = 0
        engine.scripts["arquiteto"] = self._write_decision_record

    async def tell(self) -> None:
        self._project_id = await sample.create_project(self._person, "Library loans")
        self._session_id = await sample.open_session(
            self._person, self._project_id, "From brief to execution"
        )
        self._project = f"/projects/{self._project_id}"
        self._session = f"{self._project}/sessions/{self._session_id}"
        rules = await self._offer_too_early()
        arquiteto = await self._accept_with_no_click(rules)
        dev_lead = await self._arquiteto_works(arquiteto)
        await self._second_door(dev_lead)
        await self._staff_finishes(await self._engine_outage())
        await self._execution()

    async def leave_offers_waiting(self) -> None:
        await self._offer("dev-lead", "qa", context={"scope": "Loans and reservations", "risk": "Due dates"})

    async def _offer_too_early(self) -> list[str]:
        self._chapter("The PO offers too early")
        await self._person.post(f"{self._session}/agents/criativo/start")
        to_po = await self._offer("criativo", "po")
        await self._accept(to_po)
        rules = []
        for title in _RULES:
            rule = {"type": "artifact.business_rule", "actorKind": "agent", "actorId": "po"}
            rules.append((await self._write("events", **rule, payload={"title": title}))["id"])
        await self._write("stories", title="Borrow a book", businessRuleIds=rules[:2])
        await self._write("module-map", modules=[{"name": "loans"}, {"name": "reservations"}])
        offer = await self._offer("po", "arquiteto")
        await self._show_events()
        await self._show_coverage()
        self._say("PO is told", offer["message"])
        try:
            await self._person.post(f"{self._project}/execution/activate")
        except Refused as refusal:
            self._say("Execution", f"refused: {refusal}")
        return rules

    async def _accept_with_no_click(self, rules: list[str]) -> Json:
        self._chapter("The backlog gets covered, and the repeat is accepted with no click")
        await self._write("stories", title="Return or reserve a book", businessRuleIds=rules[2:])
        await self._show_coverage()
        offer = await self._offer("po", "arquiteto")
        started = await self._until(offer, lambda handoff: handoff["stage"] in ("active", "completed"))
        await self._show_events(up_to="agent.activated")
        self._say("PO is told", f"{offer['message']} ({offer['desfecho']})")
        return started

    async def _arquiteto_works(self, handoff: Json) -> Json:
        self._chapter("The Arquiteto wakes in the new repository, and finishes by handing on")
        await self._engine.turns[handoff["activationId"]]
        described = await self._person.get(f"{self._project}/git/repository")
        repository = pygit2.Repository(path_of(described["url"]))
        self._say("Repository", described["url"])
        self._say("Branches", ", ".join(sorted(repository.branches.local)))
        for commit in repository.walk(repository.branches["dev"].target):
            self._say("On dev", f"{commit.short_id} {commit.message.strip()} ({commit.author.name})")
        await self._show_events()
        await self._show_output(handoff)
        handoffs: list[Json] = await self._person.get(f"{self._session}/handoffs")
        return next(each for each in handoffs if each["toAgent"] == "dev-lead")

    async def _write_decision_record(self, _: str, start: Json) -> None:
        repository = pygit2.Repository(path_of(start["repository"]["url"]))
        parent = repository.branches["dev"].peel(pygit2.Commit)
        index = pygit2.Index()
        index.read_tree(parent.tree)
        text = repository.create_blob(b"# One database\n\nLoans and reservations share one PostgreSQL.\n")
        index.add(pygit2.IndexEntry(_RECORD, text, pygit2.enums.FileMode.BLOB))
        author = pygit2.Signature("Arquiteto", "arquiteto@localhost")
        tree = index.write_tree(repository)
        repository.create_commit("refs/heads/dev", author, author, f"Add {_RECORD}\n", tree, [parent.id])
        record = {"decisionRecord": _RECORD, "branch": "dev"}
        own = {"activationId": start["activationId"], "context": record}
        await self._offer("arquiteto", "infra", **own)
        await self._offer("arquiteto", "dev-lead", **own, completes=True, output=record)

    async def _second_door(self, offer: Json) -> None:
        self._chapter("A person accepts Dev Lead, and no second repository appears")
        await self._until_active(await self._accept(offer))
        await self._show_events()
        attempts = (await self._person.get(f"{self._project}/git/bootstrap"))["attempts"]
        self._say(
            "On disk", f"repositories: {len(list(self._repositories.iterdir()))}; bootstraps: {attempts}"
        )

    async def _engine_outage(self) -> Json:
        self._chapter("A person hands off to Staff while the engine is down")
        await self._engine.go_down()
        offer = await self._person.post(f"{self._session}/handoffs", {"toAgent": "staff"})
        await self._accept(offer, Prefer="respond-async")
        stuck = await self._until(offer, lambda handoff: handoff["lastError"])
        await self._show_events()
        self._say("Engine down", f"{stuck['status']}, {stuck['stage']}: {stuck['lastError']}")
        await self._engine.come_up()
        active = await self._until_active(offer)
        self._say("Engine back", active["stage"])
        await self._show_events()
        return active

    async def _staff_finishes(self, handoff: Json) -> None:
        self._chapter("Staff finishes, and reports its output")
        review = {"advice": "Index loans by due date"}
        await self._write(f"activations/{handoff['activationId']}/complete", output=review)
        await self._show_events()
        await self._show_output(handoff)

    async def _execution(self) -> None:
        self._chapter("Execution, refused earlier, now starts")
        started = await self._person.post(
            f"{self._project}/execution/activate", {"taskBudgetMicros": 2_000_000}
        )
        self._say("Execution", f"{started['status']}, with the modules {', '.join(started['modules'])}")
        starts = (start.get("agent", "execution") for start in self._engine.started.values())
        self._say("Engine got", ", ".join(starts))

    def _write(self, route: str, **body: Any) -> Awaitable[Any]:
        path = f"/internal/sessions/{self._session_id}/{route}"
        return self._agents.post(path, {"projectId": self._project_id, **body})

    def _offer(self, source: str, target: str, **more: Any) -> Awaitable[Any]:
        return self._write("handoffs", fromAgent=source, toAgent=target, **more)

    def _accept(self, offer: Json, **headers: str) -> Awaitable[Any]:
        return self._person.post(f"{self._session}/handoffs/{offer['id']}/accept", headers=headers)

    async def _until_active(self, offer: Json) -> Json:
        return await self._until(offer, lambda handoff: handoff["stage"] == "active")

    async def _until(self, offer: Json, holds: Callable[[Json], Any]) -> Json:
        for _ in range(600):
            handoff: Json = await self._person.get(f"{self._session}/handoffs/{offer['id']}")
            if holds(handoff):
                return handoff
            await asyncio.sleep(0.05)
        raise Failure(f"The handoff to {offer['toAgent']} is stuck: {handoff['status']}, {handoff['stage']}.")

    async def _show_coverage(self) -> None:
        rules = (await self._person.get(f"{self._project}/coverage"))["rules"]
        missing = [rule["title"] for rule in rules if not rule["covered"]]
        uncovered = f"; no story for: {'; '.join(missing)}" if missing else ""
        self._say("Coverage", f"{len(rules) - len(missing)} of {len(rules)} rules{uncovered}")

    async def _show_output(self, handoff: Json) -> None:
        now = await self._person.get(f"{self._session}/handoffs/{handoff['id']}")
        self._say("Output", f"{now['toAgent']}, {now['stage']}: {json.dumps(now['output'])}")

    async def _show_events(self, up_to: str | None = None) -> None:
        for event in (await self._person.get(f"{self._session}/events", afterSeq=self._seq))["items"]:
            self._seq, payload = event["seq"], event["payload"]
            subject = payload.get("toAgent") or payload.get("title")
            if criterion := payload.get("criterio"):
                subject += f", {criterion['cobertas']} of {criterion['regras']} rules covered"
            line = f"   {event['seq']:>3}  {event['type']:<24}{subject}  by {event['actor']['id']}"
            self._console.print(Text(line, "dim"), soft_wrap=True)
            if event["type"] == up_to:
                return

    def _chapter(self, title: str) -> None:
        self._chapters += 1
        self._console.print(Text(f"\n{self._chapters}. {title}", "bold"))

    def _say(self, label: str, fact: str) -> None:
        self._console.print(Text.assemble((f"   {label:<13}", "cyan"), fact), soft_wrap=True)
