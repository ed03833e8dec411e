"""Rewrites a function's configuration from the Go, Kotlin and Elixir SDKs into the form that the others send."""

from typing import Any


def modernise(sent: dict[str, Any]) -> dict[str, Any]:
    """Anything malformed is left as it is, for the reader to refuse by name."""
    config = {"singleton" if key == "Singleton" else key: value for key, value in sent.items()}
    match config.get("concurrency"):
        case dict() as limits if "limit" not in limits and limits.keys() <= {"fn", "step"}:
            config["concurrency"], config["runConcurrency"] = limits.get("step"), limits.get("fn")
    if isinstance(rules := config.get("cancel"), list):
        config["cancel"] = [_cancel_rule(rule) if isinstance(rule, dict) else rule for rule in rules]
    return config


def _cancel_rule(sent: dict[str, Any]) -> dict[str, Any]:
    rule = dict(sent)
    if isinstance(timeout := rule.get("timeout"), str):
        rule["timeout"] = timeout.strip('"')  # Kotlin quotes it twice
    if (field := rule.get("match")) and not rule.get("if"):
        rule["if"] = f"event.{field} == async.{field}"
    return rule
