"""The runs that a result names, for a bulk action."""

from insights.queries.results import Result
from runs.control import Refused

COLUMN = "run_id"


def has_runs(result: Result) -> bool:
    return bool(result.rows) and any(column.name == COLUMN for column in result.columns)


def run_ids_in(result: Result) -> set[str]:
    """Each once, and no NULL. It refuses a result that leaves any doubt about which runs are meant."""
    places = [place for place, column in enumerate(result.columns) if column.name == COLUMN]
    if not places:
        raise Refused(f"The result has no {COLUMN} column.")
    if result.truncated:
        raise Refused("A truncated result cannot be replayed or cancelled. Narrow the query.")
    first, *others = ({text for row in result.rows if (text := row[place]) is not None} for place in places)
    if any(other != first for other in others):
        raise Refused(f"Several columns are named {COLUMN}. Rename all but the one to replay or cancel.")
    if not first:
        raise Refused(f"Every {COLUMN} is NULL, so there is nothing to replay or cancel.")
    return first
