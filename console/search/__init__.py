"""Global search: the box in the top bar, and the page behind it."""
