"""Which stored run or event a sender's id stands for. No id ever leads to another environment's."""

from collections.abc import Iterable

from django.db.models import F, Manager, Model

from db.arrays import AnyOf, text_array
from sources.ids import derived_id
from sources.native.reading import is_stepwell_id

Given = tuple[str, str]  # the sender's app, and the id that it gave


def resolve_ids(rows: Manager[Model], environment_id: int, given: Iterable[Given]) -> dict[Given, str]:
    """One of Stepwell's own ids is kept, unless another environment has it. Any other counts within its app."""
    first = {one: first_choice(environment_id, *one) for one in set(given)}
    stored = rows.filter(AnyOf(F("id"), text_array(set(first.values()))))
    taken = set(stored.exclude(environment=environment_id).values_list("id", flat=True))
    return {one: derived_id(environment_id, "copy", own) if own in taken else own for one, own in first.items()}


def first_choice(environment_id: int, app: str, given: str) -> str:
    return given if is_stepwell_id(given) else derived_id(environment_id, "json", app, given)
