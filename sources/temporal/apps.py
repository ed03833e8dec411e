from django.apps import AppConfig


class TemporalConfig(AppConfig):
    name = "sources.temporal"

    def ready(self) -> None:
        from runs.control import register
        from sources.temporal.control.port import TemporalControl

        register(TemporalControl())
