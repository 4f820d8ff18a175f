"""The pipeline's [[notify]] destinations, from the variables that it names."""

import os
from typing import TYPE_CHECKING

from domain.pipeline import Pipeline
from service.failure import Failure

if TYPE_CHECKING:
    from delivery.destinations import Destination


def is_set(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


def load(variable: str) -> Destination:
    if not is_set(variable):
        raise Failure(f"{variable} is not set. The pipeline's [[notify]] takes an Apprise URL from it.")
    try:
        from delivery.destinations import Destination, UnusableUrl
    except ModuleNotFoundError as missing:
        if missing.name != "apprise":
            raise
        raise Failure(
            "The pipeline has [[notify]], which needs Apprise. Install Handoff with its extra `notify`."
        ) from None
    try:
        return Destination(variable, os.environ[variable])
    except UnusableUrl as cause:
        raise Failure(f"{variable} {cause}.") from None


def load_all(pipeline: Pipeline) -> list[Destination]:
    return list(map(load, pipeline.destinations))
