"""Queries to start from. Each is bounded by an indexed time, so it stays quick as history grows."""

from dataclasses import dataclass
from textwrap import dedent

from django.utils.text import slugify


@dataclass(frozen=True)
class Template:
    slug: str
    title: str
    description: str
    sql: str


def _template(title: str, description: str, sql: str) -> Template:
    return Template(slugify(title), title, description, dedent(sql).strip())


TEMPLATES = [
    _template(
        "Most common events",
        "Events by name over 7 days.",
        """
        SELECT event_name, COUNT(*) AS events
        FROM events
        WHERE created_at > NOW() - INTERVAL '7 days'
        GROUP BY event_name
        ORDER BY events DESC, event_name
        LIMIT 20
        """,
    ),
    _template(
        "Duration by step",
        "Mean and 95th percentile for one function over 24 hours.",
        """
        SELECT step_name,
               ROUND(AVG(duration_ms), 1) AS mean_ms,
               ROUND(PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY duration_ms), 1) AS p95_ms,
               COUNT(*) AS steps
        FROM function_steps
        WHERE function_id = 'process-payment'
          AND started_at > NOW() - INTERVAL '24 hours'
          AND duration_ms IS NOT NULL
        GROUP BY step_name
        ORDER BY p95_ms DESC
        """,
    ),
    _template(
        "Daily count of one event",
        "By day in your time zone, over 30 days.",
        """
        SELECT DATE_TRUNC('day', created_at) AS day, COUNT(*) AS events
        FROM events
        WHERE event_name = 'order/placed'
          AND created_at >= DATE_TRUNC('day', NOW()) - INTERVAL '29 days'
        GROUP BY day
        ORDER BY day
        """,
    ),
    _template(
        "Runs over 60 seconds",
        "The longest that ended in 24 hours, by wall-clock time.",
        """
        SELECT run_id, function_id, status, ended_at,
               ROUND(duration_ms / 1000, 1) AS seconds,
               ROUND(active_ms / 1000, 1) AS active_seconds
        FROM function_runs
        WHERE duration_ms > 60000
          AND ended_at > NOW() - INTERVAL '24 hours'
        ORDER BY duration_ms DESC
        LIMIT 100
        """,
    ),
    _template(
        "Tokens by model and function",
        "AI calls and their tokens over 7 days, retries included.",
        """
        SELECT model, function_id, COUNT(*) AS calls,
               SUM(input_tokens) AS input_tokens,
               SUM(output_tokens) AS output_tokens
        FROM step_attempts
        WHERE started_at > NOW() - INTERVAL '7 days'
          AND (model IS NOT NULL OR input_tokens IS NOT NULL OR output_tokens IS NOT NULL)
        GROUP BY model, function_id
        ORDER BY calls DESC, model, function_id
        """,
    ),
    _template(
        "Steps that retry most",
        "Retries over 24 hours, and how many of those steps still failed.",
        """
        SELECT step_name, function_id,
               SUM(attempts - 1) AS retries,
               COUNT(*) AS steps_retried,
               COUNT(*) FILTER (WHERE status = 'failed') AS still_failed
        FROM function_steps
        WHERE attempts > 1
          AND (started_at > NOW() - INTERVAL '24 hours'
               OR started_at IS NULL AND ended_at > NOW() - INTERVAL '24 hours')
        GROUP BY step_name, function_id
        ORDER BY retries DESC, step_name, function_id
        LIMIT 20
        """,
    ),
    _template(
        "Failure rate by function",
        "Among runs that completed or failed in 24 hours.",
        """
        SELECT function_id,
               ROUND(100.0 * COUNT(*) FILTER (WHERE status = 'failed') / COUNT(*), 2) AS percent_failed,
               COUNT(*) AS runs
        FROM function_runs
        WHERE ended_at > NOW() - INTERVAL '24 hours'
          AND status IN ('completed', 'failed')
        GROUP BY function_id
        ORDER BY percent_failed DESC, function_id
        """,
    ),
    _template(
        "Failed runs not yet replayed",
        "With their payloads, over 7 days, ready for a bulk replay.",
        """
        SELECT r.run_id, r.function_id, r.ended_at, r.error_message, e.data
        FROM function_runs r
        LEFT JOIN events e USING (event_id)
        WHERE r.status = 'failed'
          AND r.ended_at > NOW() - INTERVAL '7 days'
          AND NOT EXISTS (SELECT FROM function_runs again WHERE again.replay_of = r.run_id)
        ORDER BY r.ended_at DESC
        """,
    ),
    _template(
        "Failures by customer",
        "Groups failed runs by a key of their event's payload, over 7 days.",
        """
        SELECT e.data->>'user_id' AS user_id, COUNT(*) AS failed_runs
        FROM function_runs r
        JOIN events e USING (event_id)
        WHERE r.status = 'failed'
          AND r.ended_at > NOW() - INTERVAL '7 days'
          AND e.data ? 'user_id'
        GROUP BY user_id
        ORDER BY failed_runs DESC, user_id
        LIMIT 20
        """,
    ),
]
