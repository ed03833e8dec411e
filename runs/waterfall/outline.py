"""Which lines a run has and which of them are open, so that however many steps there are, a few hundred are drawn."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2s

from runs.waterfall.timings import Timing
from runs.waterfall.tree import Step

MOST_LINES = 300
DEEPEST = 24  # below this, a step's descendants are listed one after another
_SMALLEST_GROUP, _RANGE = 5, 100
# Numbers, and hexadecimal ids and UUIDs: what tells one turn of a loop from the next.
_VARYING = re.compile(r"\b[0-9a-f]{8}[0-9a-f-]*\b|\d+")


@dataclass(slots=True, eq=False)
class Line:
    """The run, a step, one attempt at a step, or a group of lines."""

    identity: str  # the same from one drawing of a live run to the next
    name: str
    step: Step | None = None
    attempt: Timing | None = None
    children: Sequence["Line"] = ()
    is_group: bool = False
    is_range: bool = False  # a group by position, whose name has the count
    is_open: bool = False
    is_opened_on_demand: bool = False
    holds_shown: bool = False
    errors_inside: int = 0

    @property
    def id(self) -> str:
        return "row-" + blake2s(self.identity.encode(), digest_size=6).hexdigest()

    @property
    def has_error(self) -> bool:
        """A step speaks for its last attempt, so that each error is on one line."""
        if self.step is None or self.attempt is self.step.latest:
            return False
        return (self.attempt or self.step.latest).outcome == "failed"

    def members(self) -> list["Line"]:
        return [member for child in self.children for member in (child.members() if child.is_group else (child,))]


def outline(
    name: str, steps: list[Step], find: str, opened: Collection[str], shown: Collection[tuple[str, int]]
) -> Line:
    """The run's line. `opened` and `shown` are as in `drawing.View`."""
    top, lines = Line("run", name), _lines(steps, find.casefold())
    for line in lines.values():
        if line.step and len(line.step.attempts) > 1:
            attempts = [
                Line(f"attempt {one.number} {one.step_key}", f"Attempt {one.number}", line.step, one)
                for one in line.step.attempts
            ]
            line.children = [*attempts, *line.children]
    top.children = [line for step, line in lines.items() if find or step.parent is None]
    if sum(len(step.attempts) + (len(step.attempts) > 1) for step in lines) > MOST_LINES:
        _fold(top)
    _summarise(top, {f"attempt {number} {key}" if number else f"step {key}" for key, number in shown})
    _open(top, opened)
    return top


def open_lines(line: Line, level: int = 1) -> Iterator[tuple[Line, int]]:
    yield line, level
    for child in line.children if line.is_open else ():
        yield from open_lines(child, level + 1)


def _lines(steps: list[Step], find: str) -> dict[Step, Line]:
    """A line for each step, under its parent's. Those found by name are not nested."""
    found = [step for step in steps if find in step.latest.name.casefold()] if find else steps
    lines = {step: Line(f"step {step.latest.step_key}", step.latest.name, step) for step in found}
    children: dict[Step, list[Line]] = defaultdict(list)
    deepest = None
    for step in () if find else steps:
        if step.depth == DEEPEST:
            deepest = step
        if holder := deepest if step.depth > DEEPEST else step.parent:
            children[holder].append(lines[step])
    for step, own in children.items():
        lines[step].children = own
    return lines


def _fold(line: Line) -> None:
    for child in line.children:
        if child.children:
            _fold(child)
    line.children = _in_ranges(line, _repeats_grouped(line))


def _repeats_grouped(parent: Line) -> list[Line]:
    """Each group takes the place of its first member."""
    patterns = [_VARYING.sub("*", line.name) for line in parent.children]
    alike = defaultdict(list)
    for pattern, line in zip(patterns, parent.children, strict=True):
        if line.attempt is None:
            alike[pattern].append(line)
    lines = []
    for pattern, line in zip(patterns, parent.children, strict=True):
        if line.attempt or len(members := alike[pattern]) < _SMALLEST_GROUP:
            lines.append(line)
        elif line is members[0]:
            name = line.name if all(member.name == line.name for member in members) else pattern
            lines.append(group := Line(f"group {pattern} in {parent.identity}", name, is_group=True))
            group.children = _in_ranges(group, members)
    return lines


def _in_ranges(parent: Line, lines: list[Line]) -> list[Line]:
    size, parts = 1, lines
    while len(parts) > MOST_LINES:
        size, smaller, parts = size * _RANGE, parts, []
        for index, first in enumerate(range(0, len(lines), size)):
            last = min(first + size, len(lines)) - 1
            ends = " … ".join(dict.fromkeys([lines[first].name, lines[last].name]))
            name = f"{first + 1:,}\N{EN DASH}{last + 1:,}: {ends}"
            own = smaller[index * _RANGE : (index + 1) * _RANGE]
            parts.append(
                Line(f"range {size} {first} in {parent.identity}", name, children=own, is_group=True, is_range=True)
            )
    return parts


def _summarise(line: Line, shown: set[str]) -> None:
    for child in line.children:
        if child.children:
            _summarise(child, shown)
        line.errors_inside += child.errors_inside + child.has_error
        line.holds_shown |= child.holds_shown or child.identity in shown


def _open(top: Line, opened: Collection[str]) -> None:
    """Level by level while there is room. What the reader opens takes none of that room, so it closes nothing else."""
    room, pending = MOST_LINES, deque([(top, True, True)])
    while pending:
        line, may_open, is_alone = pending.popleft()
        by_default = may_open and len(line.children) <= room and (is_alone or not line.is_group)
        line.is_opened_on_demand = not by_default and (line.holds_shown or line.id in opened)
        line.is_open = by_default or line.is_opened_on_demand
        room -= len(line.children) if by_default else 0
        if line.is_open:
            pending += [(child, by_default, len(line.children) == 1) for child in line.children if child.children]
