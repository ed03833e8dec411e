import atexit
import gc


def calm_collector() -> None:
    """By default it would walk every module as it is imported, and every call in flight many times a second."""
    gc.set_threshold(50_000)


def skip_last_collection() -> None:
    """Taking every module apart at exit would be a quarter of a short command's time."""
    atexit.register(gc.freeze)
