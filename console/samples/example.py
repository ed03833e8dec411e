"""The example shop, which is not one of Stepwell's packages."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from console.paths import EXAMPLES

_SECONDS_PER_DAY = 86_400


def shop_module(name: str) -> Any:
    if str(EXAMPLES) not in sys.path:
        sys.path.insert(0, str(EXAMPLES))
    return import_module(f"shop.{name}")


def shop_apps() -> dict[str, Any]:
    """Modules with a `client` and its `FUNCTIONS`, by the path at which each is served."""
    apps: dict[str, Any] = shop_module("apps").APPS
    return apps


def forget_shop() -> None:
    """Its clients read their settings when imported, so a fork that serves it must import it afresh."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@contextmanager
def shop_on(request: Callable[..., Any]) -> Iterator[None]:
    """The shop with days of full length, and with its services answered by `request`."""
    from unittest.mock import patch  # slow to import, and `stepwell --help` loads this module

    with (
        patch.object(shop_module("clock"), "SECONDS_PER_DAY", _SECONDS_PER_DAY),
        patch.object(shop_module("services"), "request", request),
    ):
        yield
