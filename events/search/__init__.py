"""Payload search, for every list, the JSON API and the search page."""

from events.search.plans import events_matching, rows_matching
from events.search.syntax import read_search

__all__ = ["events_matching", "read_search", "rows_matching"]
