"""The views that users query. Nobody else can read them until `insights.queries.confinement` has been set up."""

from django.db import migrations

# The database's oid tells installations in one cluster apart, a restored copy from its original too.
# All three are constant for a connection, and are declared immutable so that the planner sees the environment's id.
_NAMES = """
CREATE FUNCTION insights_private.role_prefix() RETURNS text LANGUAGE sql IMMUTABLE SECURITY DEFINER
RETURN 'stepwell_' || (SELECT oid FROM pg_database WHERE datname = current_database()) || '_';

CREATE FUNCTION insights_private.environment_id() RETURNS int LANGUAGE sql IMMUTABLE
RETURN substring(session_user::text FROM '^' || insights_private.role_prefix() || 'reader_([0-9]+)$')::int;

CREATE FUNCTION insights_private.is_reader() RETURNS bool LANGUAGE sql IMMUTABLE
RETURN session_user::text ~ '^stepwell_[0-9]+_reader';
"""

# They name no role, so that a dump restores anywhere. They have no effect until set-up turns row security on.
_OWN_ROWS = "environment_id = insights_private.environment_id()"
_POLICIES = [
    f"CREATE POLICY insights ON {table} USING (NOT insights_private.is_reader() OR {condition})"
    for table, condition in {
        **dict.fromkeys(("events_event", "runs_app", "runs_run", "runs_attempt"), _OWN_ROWS),
        "runs_function": "app_id IN (SELECT id FROM runs_app)",
    }.items()
]

# Outputs are stored as exact text, not all of which jsonb accepts. This mends them as intake does for payloads.
_AS_JSONB = r"""
CREATE FUNCTION insights_private.as_jsonb(exact text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT COST 200 AS $$
DECLARE
    mended text;
BEGIN
    RETURN exact::jsonb;
EXCEPTION WHEN data_exception OR statement_too_complex THEN
    -- From here on, every backslash begins an escape and every quote begins or ends a string.
    mended := replace(replace(exact, '\\', '\u005c'), '\"', '\u0022');
    -- Whole pairs hide behind \U while the halves are replaced. A lookbehind would take quadratic time.
    mended := regexp_replace(mended, '\\u(d[89ab]..)\\u(d[c-f]..)', '\\U\1\\U\2', 'gi');
    mended := replace(regexp_replace(mended, '\\u(?:0000|[dD][89a-fA-F]..)', '\\ufffd', 'g'), '\U', '\u');
    BEGIN
        RETURN (
            SELECT string_agg(
                CASE WHEN token[1] ~ '^[-0-9]' AND (length(token[1]) > 1000 OR token[1] ~* 'e[-+]?[0-9]{4}')
                     THEN '"' || token[1] || '"' ELSE token[1] END,
                '' ORDER BY place
            )
            FROM regexp_matches(mended, '"[^"]*"|[-0-9][-+.0-9eE]*|[^-"0-9]+', 'g') WITH ORDINALITY AS tokens (token, place)
        )::jsonb;
    EXCEPTION WHEN data_exception OR statement_too_complex THEN
        RETURN to_jsonb(exact);
    END;
END $$
"""

_OWNERS = [
    ("app_id", "a.name", "The app's id."),
    ("function_id", "f.key", "The function's id as you wrote it, without the app's prefix."),
]

_EVENTS = [
    ("event_id", "id", "The event's id."),
    ("event_name", "name", "Its name, such as order/placed. Indexed."),
    ("created_at", "received_at", "When it was received. Indexed."),
    ("data", "data", "Its payload. Read a key with data->>'key'."),
    ("duplicate", "duplicate", "True if it repeated an earlier event's sender_id, and so started nothing."),
    ("sender_id", "external_id", "The id that its sender gave it."),
    ("origin", "origin", "How it came: event_api, webhook, cron, source and so on."),
]

_RUNS = [
    ("run_id", "r.id", "The run's id."),
    *_OWNERS,
    ("source", "r.source", "Where it executes: engine, temporal, otlp, jaeger or json."),
    ("status", "r.status", "queued, running, retrying, sleeping, waiting, completed, failed or cancelled."),
    ("event_id", "r.event_id", "The event that started it; for a batch, the first. Indexed."),
    ("queued_at", "r.queued_at", "When it was created. Indexed."),
    ("started_at", "r.started_at", "When it began to execute."),
    ("ended_at", "r.ended_at", "When it ended; null while it is open. Indexed."),
    ("duration_ms", "r.duration_ms", "Wall-clock time from start to end, sleeps and waits included. Indexed."),
    ("active_ms", "r.active_ms", "The part of that time in which code was executing."),
    ("output", "insights_private.as_jsonb(r.output)", "What it returned."),
    ("error_type", "r.error_type", "The name of the error that failed it."),
    ("error_message", "r.error_message", "That error's message, shortened."),
    ("failed_step", "r.failed_step", "The step that failed it; null if the function's own code did."),
    ("replay_of", "r.replay_of_id", "The run of which this is a replay."),
    ("parent_run_id", "r.parent_id", "The run that invoked it."),
    ("external_id", "r.external_id", "Its id at its source, if it executes elsewhere."),
    ("input_tokens", "r.input_tokens", "Tokens sent to AI models by all its attempts."),
    ("output_tokens", "r.output_tokens", "Tokens that those models returned."),
    ("run_attributes", "r.attributes", "Metadata or span attributes of the run itself."),
]


def _step_columns(number: tuple[str, str, str]) -> list[tuple[str, str, str]]:
    return [
        ("run_id", "s.run_id", "The run's id. Indexed."),
        *_OWNERS,
        ("step_id", "s.step_key", "The step's id, unique in its run."),
        ("step_name", "s.name", "The step's name."),
        (
            "kind",
            "s.kind",
            "run, sleep, wait, invoke, ai, span, activity and so on; function for code outside any step.",
        ),
        ("status", "s.status", "As for a run. A failed attempt is retrying until the next one begins."),
        number,
        ("started_at", "s.started_at", "When this attempt began. Indexed."),
        ("ended_at", "s.ended_at", "When it ended."),
        ("duration_ms", "s.duration_ms", "Its execution time; null for a sleep, a wait or an invocation."),
        ("output", "insights_private.as_jsonb(s.output)", "What it returned."),
        ("error_type", "s.error_type", "The name of its error."),
        ("error_message", "s.error_message", "That error's message, shortened."),
        ("model", "s.model", "The AI model that it called."),
        ("input_tokens", "s.input_tokens", "Tokens that this attempt sent to the model."),
        ("output_tokens", "s.output_tokens", "Tokens that the model returned."),
        ("attributes", "s.attributes", "Its metadata or span attributes."),
        ("child_run_id", "s.child_run_id", "The run that it invoked."),
    ]


# A left join is dropped when its columns go unused. The steps' joins are inner ones so that a range of time alone can
# be read function by function, through attempt_by_function. A step that a rerun kept counts only where it executed.
_FROM_RUNS = "runs_run r LEFT JOIN runs_function f ON f.id = r.function_id LEFT JOIN runs_app a ON a.id = f.app_id"
_FROM_ATTEMPTS = """
    runs_attempt s JOIN runs_function f ON f.id = s.function_id LEFT JOIN runs_app a ON a.id = f.app_id
    WHERE s.kept_from_id IS NULL
"""


def _view(name: str, description: str, columns: list[tuple[str, str, str]], source: str) -> list[str]:
    selected = ", ".join(f"{expression} AS {column}" for column, expression, _ in columns)
    return [
        f"CREATE VIEW insights.{name} AS SELECT {selected} FROM {source}",
        f"COMMENT ON VIEW insights.{name} IS $${description}$$",
        *(f"COMMENT ON COLUMN insights.{name}.{column} IS $${text}$$" for column, _, text in columns),
    ]


_STATEMENTS = [
    "CREATE SCHEMA insights",
    "CREATE SCHEMA insights_private",
    "CREATE TABLE insights_private.salt AS SELECT gen_random_uuid()::text AS salt",
    _NAMES,
    *_POLICIES,
    _AS_JSONB,
    *_view("events", "One row for each event received.", _EVENTS, "events_event"),
    *_view("function_runs", "One row for each run.", _RUNS, _FROM_RUNS),
    *_view(
        "function_steps",
        "One row for each step: its last attempt.",
        _step_columns(("attempts", "s.number", "How many attempts the step has had.")),
        f"{_FROM_ATTEMPTS} AND s.latest",
    ),
    *_view(
        "step_attempts",
        "One row for each attempt at a step.",
        _step_columns(("attempt", "s.number", "Which attempt this is, from 1.")),
        _FROM_ATTEMPTS,
    ),
]


class Migration(migrations.Migration):
    dependencies = [("events", "0001_initial"), ("runs", "0001_initial")]

    operations = [migrations.RunSQL([";\n".join(_STATEMENTS)], "DROP SCHEMA insights, insights_private CASCADE")]
