"""Which stored run or event a sender's id stands for. No id ever leads to another environment's."""

from collections.abc import Iterable

from django.db.models import F, Manager, Model

from access.models import Environment
from db.arrays import AnyOf, text_array
from sources.ids import derived_id
from sources.native.reading import is_stepwell_id

Given = tuple[str, str]  # the sender's app, and the id that it gave


def resolve_ids(rows: Manager[Model], environment_id: int, given: Iterable[Given]) -> dict[Given, str]:
    """Any but one of Stepwell's own ids counts within its app.

    Beside other environments, one of those is kept only if this one has it. Another may have it, or still link to it:
    a child names its parent after retention has deleted that.
    """
    first = {one: first_choice(environment_id, *one) for one in set(given)}
    foreign = {own for (_, sent), own in first.items() if own == sent}
    if not foreign or not Environment.objects.exclude(id=environment_id).exists():
        return first
    stored = rows.filter(AnyOf(F("id"), text_array(foreign))).values_list("id", "environment")
    foreign -= {row_id for row_id, owner in stored if owner == environment_id}
    return {one: derived_id(environment_id, "copy", own) if own in foreign else own for one, own in first.items()}


def first_choice(environment_id: int, app: str, given: str) -> str:
    return given if is_stepwell_id(given) else derived_id(environment_id, "json", app, given)
