"""The instance of each task, by the name that a policy's `task` gives it."""

from gate.tasks.base import Task
from gate.tasks.graded import Graded
from gate.tasks.multi_label import MultiLabel
from gate.tasks.single_label import SingleLabel
from gate.tasks.spans import Spans

DEFAULT_TASK = SingleLabel()
GRADED = Graded()
TASKS: dict[str, Task] = {task.name: task for task in (DEFAULT_TASK, MultiLabel(), Spans(), GRADED)}


def get_task(name: str | None) -> Task:
    """Return the task called `name`, or `DEFAULT_TASK` if `name` is None or empty."""
    return TASKS[name] if name else DEFAULT_TASK
