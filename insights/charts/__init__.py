"""The charts of the overview and of a function's page."""
