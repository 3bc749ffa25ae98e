"""Define an arithmetic quiz for Inspect, with a scripted solver instead of a model.

Usage: inspect eval quiz.py -T release=old --model none
"""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

# Subject -> function from an operand to (question, expected answer).
SUBJECTS = {
    "sums": lambda operand: (f"{operand} + 3", operand + 3),
    "squares": lambda operand: (f"{operand} ** 2", operand * operand),
}
# Release -> subject -> how many operands, from 0, are answered correctly in the first epoch.
KNOWN = {"old": {"sums": 4, "squares": 7}, "new": {"sums": 12, "squares": 0}}


@solver
def scripted(release):
    """Return a solver that answers as `KNOWN` specifies for `release`.

    Each later epoch answers one more operand correctly, unless the subject's count is 0. The sample
    sums-11 always raises an error.
    """

    async def solve(state, generate):
        subject = state.metadata["subject"]
        operand = int(state.sample_id.split("-")[1])
        if (subject, operand) == ("sums", 11):
            raise RuntimeError("the model did not answer")
        known_count = KNOWN[release][subject]
        is_known = operand < known_count + state.epoch - 1 and known_count
        state.output = ModelOutput.from_content("scripted", state.target.text if is_known else "?")
        return state

    return solve


@task
def quiz(release="old"):
    """Return a task of 12 questions per subject, which `release` answers in two epochs."""
    samples = [
        Sample(
            make_question(operand)[0],
            target=str(make_question(operand)[1]),
            id=f"{subject}-{operand}",
            metadata={"subject": subject},
        )
        for subject, make_question in SUBJECTS.items()
        for operand in range(12)
    ]
    return Task(samples, solver=scripted(release), scorer=match(), epochs=2, fail_on_error=False)
