from django_filters import CharFilter

from runs.errors.classes import CLASSES
from runs.filters import FunctionScope
from ui.filters import OneOf, unchanged


class ErrorFilter(FunctionScope):
    q = CharFilter(
        method=unchanged, max_length=1000, help_text="Part of the group's error, step or function, or its id."
    )
    error_class = OneOf(
        "Class", {"": "Any class", **{key: one.label for key, one in CLASSES.items()}}, help_text=", ".join(CLASSES)
    )
    sort = OneOf(
        "Sort",
        {
            "worst": "Worst first",
            "failed": "Most failures",
            "unrecovered": "Most unrecovered",
            "retrying": "Most retrying",
            "last_seen": "Last seen",
            "first_seen": "Newest",
        },
        help_text="From the highest or latest. The default, worst, is by failed and retrying runs together.",
    )
