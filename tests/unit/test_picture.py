from datetime import UTC, datetime
from uuid import uuid4

from api.console import picture
from service import pipeline_file
from store.console.session import Run

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def run(source, agent, task=None, state="completed", after=None):
    begun = state not in ("offered", "rejected")
    return Run(
        *(uuid4(), NOW, source, False, after and after.activation_id, None, agent, task, state, None),
        *(uuid4() if begun else None, False, NOW, NOW, False, None),
    )


def drawn(*runs):
    found = picture.draw(pipeline_file.load(None), runs, is_partial=False)
    boxes = [(box.name, box.task, box.column, box.row, box.rounds) for box in found.boxes]
    return boxes, [(arrow.source, arrow.target, arrow.times) for arrow in found.arrows]


def test_a_loop_leads_back_to_the_same_box():
    boxes, arrows = drawn(run("po", "staff"), run("staff", "qa"), run("qa", "staff"), run("staff", "qa"))

    assert boxes == [("PO", None, 0, 0, 0), ("Staff", None, 1, 0, 2), ("QA", None, 2, 0, 2)]
    assert arrows == [(0, 1, 1), (1, 2, 2), (2, 1, 1)]


def test_parallel_tasks_share_a_column_and_each_hands_on_from_its_own_box():
    first, second = run("po", "staff", "a"), run("po", "staff", "b")

    boxes, arrows = drawn(first, second, run("staff", "qa", after=first), run("staff", "infra", "b"))

    assert [box[1:4] for box in boxes[1:]] == [("a", 1, 0), ("b", 1, 1), (None, 2, 0), ("b", 2, 1)]
    assert arrows[2:] == [(1, 3, 1), (2, 4, 1)]


def test_a_subagents_offer_comes_from_its_lead_and_later_work_moves_no_box():
    runs = [run("po", "dev-lead"), run("dev-api", "qa", state="offered")]
    boxes, arrows = drawn(*runs)

    assert arrows == [(0, 1, 1), (1, 2, 1)]
    assert drawn(*runs, run("po", "infra"), run("criativo", "staff"))[0][:3] == boxes
