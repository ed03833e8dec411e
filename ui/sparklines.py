from collections.abc import Sequence

from django.utils.html import format_html
from django.utils.safestring import SafeString

_HEIGHT, _PITCH = 20, 3


def sparkline(counts: Sequence[int], failed: Sequence[int] = ()) -> SafeString:
    """Bars as inline SVG, with the failed part of each on the baseline. The figure beside it speaks for it."""
    most = max(counts, default=0)
    return format_html(
        '<svg class="sparkline" viewBox="0 0 {} {}" preserveAspectRatio="none" aria-hidden="true">'
        '<path d="{}"/><path class="failed" d="{}"/></svg>',
        _PITCH * len(counts),
        _HEIGHT,
        _bars(counts, most),
        _bars(failed, most),
    )


def _bars(counts: Sequence[int], most: int) -> str:
    return "".join(
        f"M{_PITCH * place + 1} {_HEIGHT}v-{max(0.5, _HEIGHT * count / most):.1f}"
        for place, count in enumerate(counts)
        if count
    )
