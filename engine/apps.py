from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_save


class EngineConfig(AppConfig):
    name = "engine"

    def ready(self) -> None:
        from engine.actions.control import EngineControl
        from runs.control import register

        register(EngineControl())
        post_save.connect(_add_lock_rows, sender="access.Environment")


def _add_lock_rows(instance: Any, **_: object) -> None:
    from engine.models import Gatekeeper, Router

    Router.objects.get_or_create(environment=instance)
    Gatekeeper.objects.get_or_create(id=1)
