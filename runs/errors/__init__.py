"""Failures grouped by their cause, and the pages of the recovery ledger."""
