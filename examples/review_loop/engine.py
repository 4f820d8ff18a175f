from handoff_client import Client, Engine, Offer

engine = Engine()  # An ASGI app: Handoff calls it to start each agent.


@engine.agent
def writer(turn):
    return Offer("reviewer", turn.context + " And then...")  # Your model's call goes here.


@engine.agent
def reviewer(turn):
    if len(turn.context) < 40:
        return Offer("writer", turn.context)  # A rule accepts this, so the draft loops.
    return Offer("publisher", turn.context)  # No rule does: it waits for a person.


@engine.agent
def publisher(turn):
    return {"published": turn.context, "approved_by": turn.approvals[0].actor.id}


if __name__ == "__main__":
    session = Client().open_session("story-1")
    print(session.offer("writer", from_agent="reviewer", context="It was night.").message)
