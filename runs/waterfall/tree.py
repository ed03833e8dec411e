"""Steps nested under their parents, and the critical path through them. Any depth must do, so nothing recurses."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from runs.waterfall.timings import PAUSES, Phase, Timing

# A step may be queued a moment before the one that it follows is recorded as ended.
_SLACK_MS = 1


@dataclass(slots=True, eq=False)
class Step:
    attempts: list[Timing]
    latest: Timing
    phases: list[Phase]
    # These two cover its descendants too, which may begin before it or outlive it.
    began: float
    ended: float
    parent: "Step | None" = None
    children: list["Step"] = field(default_factory=list)
    depth: int = 0
    holds_pause: bool = False  # a descendant sleeps or waits, so its own bar is not all work
    is_critical: bool = False


def nest(timings: Iterable[Timing], end: float) -> list[Step]:
    """Each step before its children, and siblings in the order in which they began."""
    by_key = defaultdict(list)
    for timing in timings:
        by_key[timing.step_key].append(timing)
    steps = sorted((_step(attempts, end) for attempts in by_key.values()), key=_order)
    _link_parents(steps)

    nested, pending = [], [step for step in reversed(steps) if step.parent is None]
    while pending:
        nested.append(step := pending.pop())
        step.depth = step.parent.depth + 1 if step.parent else 0
        pending += reversed(step.children)
    for step in reversed(nested):
        if parent := step.parent:
            parent.began, parent.ended = min(parent.began, step.began), max(parent.ended, step.ended)
            parent.holds_pause |= step.holds_pause or step.latest.kind in PAUSES
    return nested


def mark_critical_path(steps: list[Step], run_status: str) -> None:
    """The step that ended last, the last to end before that one began, and so on back; then the same inside each."""
    # The loser of a race is cancelled when the run ends, and held nothing up.
    ignored = "cancelled" if run_status != "cancelled" else None
    pending = [[step for step in steps if step.parent is None and not step.latest.kept_from]]
    while pending:
        began = math.inf
        for step in sorted(pending.pop(), key=attrgetter("ended", "began"), reverse=True):
            follows = step.ended <= began or (step.ended <= began + _SLACK_MS and step.began < began)
            if follows and step.latest.status != ignored:
                step.is_critical, began = True, step.began
                pending += [step.children] if step.children else []


def _step(attempts: list[Timing], end: float) -> Step:
    if len(attempts) == 1:
        phases = attempts[0].phases(end)
    else:
        attempts.sort(key=attrgetter("number"))
        phases = sorted(phase for attempt in attempts for phase in attempt.phases(end))
    began, ended = (phases[0][0], phases[-1][1]) if phases else (end, end)
    if attempts[-1].kept_from:
        began = ended = 0
    return Step(attempts, attempts[-1], phases, began, ended)


def _order(step: Step) -> tuple[float, int, str, str]:
    if step.latest.kept_from:
        return -math.inf, step.latest.position or 0, "", ""
    # Of steps queued together, the shorter name first puts item-9 before item-10.
    return step.began, len(step.latest.name), step.latest.name, step.latest.step_key


def _link_parents(steps: list[Step]) -> None:
    """A step whose parent is missing goes to the top, and so does the earliest of a cycle."""
    by_key: dict[str | None, Step] = {step.latest.step_key: step for step in steps}
    linked = [step for step in steps if step.latest.parent_key in by_key]
    for step in linked:
        step.parent = by_key[step.latest.parent_key]
    seen: set[Step] = set()
    for first in linked:
        path, above = [], first.parent
        while above and above not in seen:
            seen.add(above)
            path.append(above)
            above = above.parent
        if above in path:
            min(path[path.index(above) :], key=_order).parent = None
    for step in linked:
        if step.parent:
            step.parent.children.append(step)
