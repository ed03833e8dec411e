"""The shop's days are short, so that a wait or a sleep can be watched to its end."""

import math
import os
from datetime import timedelta

SECONDS_PER_DAY = float(os.environ.get("SHOP_SECONDS_PER_DAY", "15"))


def days(count: float) -> timedelta:
    return timedelta(seconds=math.ceil(count * SECONDS_PER_DAY))  # the SDK takes whole seconds
