"""The figures at the head of the page."""

from typing import Any

from naghma.catalog.corrections import SAMPLE
from naghma.catalog.sample import sample_answers
from naghma.reporting.metrics import wilson_interval
from naghma.reporting.results import STATUSES
from naghma.review.state import EXCLUDED_STATUS, State


def summary(state: State) -> dict[str, Any]:
    counts = state.recordings["status"].value_counts()
    return {
        "task": state.task.name,
        "classes": state.classes,
        "counts": {status: int(counts.get(status, 0)) for status in (*STATUSES, EXCLUDED_STATUS)},
        "estimate": state.fit.labelling.estimate,
        "no_estimate": state.fit.labelling.no_estimate,
        "wrong": state.fit.wrong,
        "measured": _measured(state),
    }


def _measured(state: State) -> dict[str, float]:
    """The accuracy of the guesses that were checked in the random sample, each as it stood when it was asked."""
    answers, rows = sample_answers(state.catalog, state.waiting), state.catalog.corrections
    untold = int(((rows["queue"] == SAMPLE) & (rows["old_label"] == "") & (rows["new_label"] == "")).sum())
    right = int((answers["guess"] == answers["answer"]).sum())
    found: dict[str, float] = {"answers": len(answers), "right": right, "untold": untold}
    if len(answers):
        low, high = wilson_interval(right, len(answers))
        found |= {"accuracy": right / len(answers), "low": low, "high": high}
    return found
