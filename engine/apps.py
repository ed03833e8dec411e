from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_save


class EngineConfig(AppConfig):
    name = "engine"

    def ready(self) -> None:
        from engine.control import EngineControl
        from runs.control import register

        register(EngineControl())
        post_save.connect(_add_router, sender="access.Environment")


def _add_router(instance: Any, **_: object) -> None:
    from engine.models import Router

    Router.objects.get_or_create(environment=instance)
