"""What people type, and how every kind of value comes back."""

import csv
import io
import json
from decimal import Decimal

import msgspec

from insights.queries import limits
from insights.queries.results import Result
from insights.queries.running import run_query
from insights.queries.writers import as_csv, as_json
from tests.support.queries import error_of, rows_of

LONG = 1234567890123456789


def read_json(result):
    return json.loads(as_json(result), parse_float=Decimal)


def read_csv(result):
    return list(csv.reader(io.StringIO(as_csv(result), newline="")))


def test_semicolons_comments_and_percent_signs_just_work(environment):
    for sql in (
        "SELECT 'a;' WHERE 'a%s' LIKE '%s' AND 5 % 2 = 1;",
        "-- why; not\nSELECT /* é; */ 'a;' ; -- done;\n;",
        ";WITH a AS (SELECT $$a;$$) TABLE a -- no line end",
        "-- SELECT 1\n; /* SELECT /* 2 */ 3 */; SELECT 'a;'",
        "VALUES ('a;')\r\n;\r\n",
    ):
        assert rows_of(environment, sql) == [["a;"]]


def test_an_error_points_at_its_place(environment):
    for sql, message, place in (
        ("SELEC 1", 'Syntax error at or near "SELEC".', (1, 1, 1)),
        ("SELECT '🙂é',\n  evnt_name FROM events", 'Column "evnt_name" does not exist.', (16, 2, 3)),
        ("SELECT * FROM runs;", 'Relation "runs" does not exist.', (15, 1, 15)),
        ("SELECT (1\n\n", "Syntax error at end of input.", (10, 1, 10)),
        ("SELECT 'a\0'", "The query holds a character that is not valid text.", (10, 1, 10)),
        ("SELECT '\ud83d'", "The query holds a character that is not valid text.", (9, 1, 9)),
    ):
        error = error_of(environment, sql)
        assert (str(error), (error.position, error.line, error.column)) == (message, place)
    assert "events.event_name" in error_of(environment, "SELECT evnt_name FROM events").hint


def test_what_is_not_one_query_gets_a_plain_message(environment):
    for sql, message in {
        "SELECT 1; SELECT 2": "several statements",
        "DELETE FROM function_runs;": "only reads",
        "DROP TABLE runs_run": "only reads",
        "SELECT 1 INTO copy": "only reads",
        "WITH new AS (INSERT INTO events DEFAULT VALUES RETURNING 1) TABLE new": "only reads",
        "-- why slow?\nexplain analyze SELECT 1;": "EXPLAIN is not offered",
        " ": "no query",
        "-- later\n;": "no query",
        "SELECT $1": "no parameters",
        "SELECT 1 / 0": "Division by zero.",
        "SELECT 1" + " " * limits.MAX_QUERY_CHARACTERS: "longer than 100,000",
    }.items():
        assert message in str(error_of(environment, sql))
    message = str(error_of(environment, "SELECT repeat('x', 1000000)::int"))
    assert message.startswith('Invalid input syntax for type integer: "xxx')
    assert len(message) < 600


def test_the_usual_slips_get_a_hint_that_mends_them(environment):
    for sql, hint in {
        "SELECT data.total FROM events": "data->>'total'",
        "SELECT FROM events WHERE data->>'total' > 100": "::numeric",
        "SELECT sum(data->>'total') FROM events": "::numeric",
        "SELECT FROM events WHERE event_name > 100": "explicit type casts",
        'SELECT FROM function_runs WHERE status = "failed"': "single quotes",
        "SELECT FROM function_runs WHERE status = \u2018failed\u2019": "straight",
        "SELECT FROM events FOR UPDATE": "only reads",
        "SELECT setseed(0)": "cannot change anything",
        "SELECT FROM runs": "function_runs",
        "SELECT FROM information_schema.columns": "function_runs",
    }.items():
        assert hint in error_of(environment, sql).hint
    assert error_of(environment, "SELECT r.status FROM function_runs").hint == ""


def test_any_number_rounds_to_places_and_keeps_its_digits(environment):
    values = ["1.25::float", "1234567890123456::float", "'NaN'::float", "7", f"{LONG}", f"{LONG}.25", "NULL::float"]
    [row] = rows_of(environment, "SELECT " + ", ".join(f"ROUND({value}, 1)" for value in values))
    assert row == ["1.3", "1234567890123456.0", "NaN", "7.0", f"{LONG}.0", f"{LONG}.3", None]


def test_every_type_comes_out_whole(environment):
    cases = [  # SQL, in JSON, in CSV
        (f"{LONG}", LONG, f"{LONG}"),
        (f"-{LONG}{LONG}.50", Decimal(f"-{LONG}{LONG}.50"), f"-{LONG}{LONG}.50"),
        (f"""'{{"id": {LONG}{LONG}}}'::jsonb""", {"id": int(f"{LONG}{LONG}")}, f'{{"id": {LONG}{LONG}}}'),
        ("0.1::float + 0.2", Decimal("0.30000000000000004"), "0.30000000000000004"),
        ("'NaN'::numeric", "NaN", "NaN"),
        ("'-Infinity'::float", "-Infinity", "'-Infinity"),
        ("NULL::int", None, ""),
        ("''", "", ""),
        ("true", True, "true"),
        ("'2027-01-02 03:04:05.678+01'::timestamptz", *["2027-01-02T02:04:05.678+00:00"] * 2),
        ("'infinity'::timestamptz", "infinity", "infinity"),
        ("'20000-01-01'::date", "20000-01-01", "20000-01-01"),
        ("interval '1 month 90 minutes'", "1 mon 01:30:00", "1 mon 01:30:00"),
        (r"'\x00ff'::bytea", r"\x00ff", r"\x00ff"),
        ("ARRAY[1.5, 'NaN', NULL]", [Decimal("1.5"), "NaN", None], '[1.5,"NaN",null]'),
        ("ROW(1, 'a')", {"f1": 1, "f2": "a"}, '{"f1":1,"f2":"a"}'),
        ("int4range(1, 3)", "[1,3)", "[1,3)"),
        ("E'a,\"b\"\\n🙂'", 'a,"b"\n🙂', 'a,"b"\n🙂'),
    ]
    result = run_query(environment, "SELECT " + ", ".join(f"{sql} AS same" for sql, _, _ in cases))
    answer = read_json(result)
    assert (answer["columns"], answer["truncated"]) == (["same"] * len(cases), False)
    assert answer["rows"] == [[value for _, value, _ in cases]]
    assert read_csv(result) == [["same"] * len(cases), [text for _, _, text in cases]]


def test_days_are_those_of_the_time_zone_given(environment):
    sql = "SELECT date_trunc('day', timestamptz '2027-01-02 23:30Z')"
    assert rows_of(environment, sql, time_zone="Asia/Tokyo") == [["2027-01-03T00:00:00+09:00"]]


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(environment):
    result = run_query(environment, """SELECT '=1+1' AS "=a", '+1', '-1', '@x', E'\\t=1', ' =1', -1, -1e-7::float""")
    header, row = read_csv(result)
    assert [header[0], *row] == ["'=a", "'=1+1", "'+1", "'-1", "'@x", "'\t=1", "' =1", "-1", "-1e-07"]


def test_truncation_is_stated_and_only_when_it_happens(environment):
    whole = run_query(environment, f"SELECT n FROM generate_series(1, {limits.MAX_ROWS}) n ORDER BY n DESC")
    assert (whole.truncated, whole.notice) == (False, "")
    assert whole.rows == [[str(n)] for n in range(limits.MAX_ROWS, 0, -1)]
    many = read_json(run_query(environment, f"SELECT generate_series(0, {limits.MAX_ROWS})"))
    assert (many["truncated"], many["notice"]) == (True, "Truncated: only the first 10,000 rows are included.")

    longest = limits.MAX_CELL_CHARACTERS
    wide = run_query(environment, f"SELECT repeat('é', {longest}), to_jsonb(repeat('x', {longest}))")
    assert (wide.truncated, wide.more_rows) == (True, False)
    assert wide.notice == "1 long cell was cut short, at 100,000 characters."
    assert read_json(wide)["rows"] == [["é" * longest, '"' + "x" * (longest - 1) + "…"]]
    assert msgspec.json.decode(msgspec.json.encode(wide), type=Result) == wide

    large = run_query(environment, "SELECT repeat('x', 99999) FROM generate_series(1, 5000)")
    assert large.notice.endswith("only the first 160 rows are included, as a result may have 16,000,000 characters.")
