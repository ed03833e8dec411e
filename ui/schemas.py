"""The shape of every list in the JSON API."""

from typing import Any, Generic, TypeVar

from ninja import Schema

Item = TypeVar("Item")


class Listed(Schema, Generic[Item]):
    items: list[Item]
    next: str | None = None

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        """For OpenAPI: a list of `RunOut` is a `RunList`."""
        return f"{params[0].__name__.removesuffix('Out')}List"
