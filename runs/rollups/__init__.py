"""Counts and durations by period, kept exact by triggers, so that charts cost the same however many runs there are."""
