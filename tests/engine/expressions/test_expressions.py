from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.expressions import ExpressionError, compile_expression

# Expressions here read top-level fields for brevity. `event.m` is missing.
EVENT = {
    "n": 7,
    "whole": 7.0,
    "id": 9007199254740993,
    "s": "Café",
    "nothing": None,
    "items": [1, 2, 3],
    "user": {"plan": "pro", "true": 1, "nullable": 2, "index": 3},
    "ts": 1700000000123,
}

MISSING_FIELDS = {
    "event.m": None,
    "event.m == null && null == event.m.deeper[0] && event.n.m == null && event.nothing.m == null": True,
    "event.items[3] == null && event.items[-1] == null && event.items[true] == null && async.m == null": True,
    "event.m != 1": True,
    "event.m != null": False,
    "event.m == 0 || event.m == '' || event.m == false": False,
    "event.m == event.other": False,
    "event.m != event.other": True,
    "event.m < -5 && event.m <= '' && -5 > event.m && '' >= event.m": True,
    "event.m > -5 || event.m >= '' || -5 < event.m || '' <= event.m": False,
    "size(event.m)": 0,
    "event.m + 'x'": "x",
    "1 + event.m": 1,
    "event.m + event.other": None,
    "!event.m": False,
    "event.m * 2": False,
    "lowercase(event.m)": False,
    "event.m.startsWith('')": False,
    "event.m in [null] || 1 in event.m": False,
    "event.m.all(x, true)": False,
    "[event.m, {'a': event.m}]": [None, {"a": None}],
}
NULL_AND_TRUTH = {
    "event.nothing < 1 && event.nothing > -1 && event.nothing >= 0 && null <= null": True,
    "event.nothing < 'a' && '' >= event.nothing": True,
    "event.nothing == 0": False,
    "event.m || event.nothing || '' || 0 || 0.0 || false || 'last'": "last",
    "event.s || 'other'": "Café",
    "event.n && event.s": "Café",
    "0 && event.s": 0,
    "[] && {} ? 'true' : 'false'": "true",
    "event.m ? 1 : event.n ? 2 : 3": 2,
    "true || true && false": True,
    "1 / 0 > 1 || true": True,
    "1 / 0 > 1 && false": False,
}
NUMBERS_AND_TEXT = {
    "1 == 1.0 && 1 in [1.0] && [{'a': 1}] == [{'a': 1.0}]": True,
    "'1' == 1 || true == 1 || true in [1] || [true] == [1] || {'a': 0} == {'a': false}": False,
    "[1] == [1, 2] || {'a': null} == {'b': null}": False,
    "event.id == 9007199254740993 && event.id != 9007199254740992.0": True,
    "event.id * 2 / 2": 9007199254740993,
    "event.whole + 1": 8,
    "event.n / 2": 3.5,
    "-event.n % 4": -3,
    "2 + 3 * 4 - 1 - 1": 12,
    "'u-' + event.n + '-' + event.whole": "u-7-7",
    "1.5 + 'x' + true + null + [1.0]": "1.5xtruenull[1]",
    "event.items + [4]": [1, 2, 3, 4],
}
SYNTAX = {
    "event.n -1": 6,
    "event.n - -1": 8,
    "0x1e3 + 1u + 1e1 + .5": 494.5,
    "event.user.true + event.user.nullable + event.user.index": 6,
    "event.items.map(nullable, event.items.filter(inner, inner > nullable).size())": [2, 1, 0],
    "event['user']['pl' + 'an']": "pro",
    "event.items[event.whole - 6]": 2,
    "{1: 'one'}[1.0]": "one",
    r"'\u00e9\x41\101\n\\\'\U0001F600'": "éAA\n\\'😀",
    r'''r"\d" + r"""\d"d""" + ""''': r'\d\d"d',
    "'''two\nlines''' // and a comment": "two\nlines",
}
FUNCTIONS = {
    "[size(event.s), event.items.size(), size({})]": [4, 3, 0],
    "'plan' in event.user && !('pro' in event.user)": True,
    "event.s.contains('af') && event.s.startsWith('Ca') && event.s.endsWith('é')": True,
    "[event.s.matches('a.é$'), matches(event.s, '^a')]": [True, False],
    "lowercase(event.s) + uppercase(event.s)": "caféCAFÉ",
    "json_parse('{')": {},
    "lowercase(null)": "",
    "[type(event.s) == string, type(1.5) == double, type(1) == map, [1, 2,] == [1, 2], {'a': 1, }.a]": [
        True,
        True,
        False,
        True,
        1,
    ],
    "[timestamp(0).getHours('Asia/Tokyo'), timestamp(0).getHours('-02:00'), duration('26h').getHours()]": [9, 22, 26],
    "json_parse(b64decode('eyJhIjpbMV19')).a[0]": 1,
    "[int('12'), int(-1.9), uint(3), double('1.5'), string(event.whole), dyn(1)]": [12, -1, 3, 1.5, "7", 1],
    "bool('true') && !bool('false')": True,
    "date(event.ts)": "2023-11-14T22:13:20.123000Z",
    "date('2030-01-31') == timestamp('2030-01-31T02:00:00+02:00')": True,
    "timestamp(60) + duration('-1m')": "1970-01-01T00:00:00Z",
    "date('2030-01-02') - date('2030-01-01')": "86400s",
    "int(date(event.ts))": 1700000000,
    "now_minus('1h') < now() && now() < now_plus('1h') && now_plus('1h') < now() + duration('61m')": True,
    "[date(event.ts)].map(t, [t.getFullYear(), t.getMonth(), t.getDate(), t.getDayOfMonth()])": [[2023, 10, 14, 13]],
    "[date(event.ts)].map(t, [t.getDayOfWeek(), t.getDayOfYear(), t.getHours()])": [[2, 317, 22]],
    "[date(event.ts)].map(t, [t.getMinutes(), t.getSeconds(), t.getMilliseconds()])": [[13, 20, 123]],
}
MACROS = {
    "[has(event.n), has(event.nothing), has(event.m), has(event.m.deeper)]": [True, True, False, False],
    "[event.items.all(x, x > 0), event.items.all(x, x > 1), [].all(x, false)]": [True, False, True],
    "[event.items.exists(x, x > 2), event.items.exists(x, x > 3), [].exists(x, true)]": [True, False, False],
    "[event.items.exists_one(x, x > 2), event.items.exists_one(x, x > 1)]": [True, False],
    "event.items.filter(x, x != 2)": [1, 3],
    "event.items.map(x, x > 1, x * 2)": [4, 6],
    "event.user.exists(key, key == 'plan')": True,
    "['a', 2].exists(x, x > 1)": True,
    "[[1, 2]].map(x, x.map(x, x * 2) + x)": [[2, 4, 1, 2]],
    "[1].map(event, event) + [event.n]": [1, 7],
}


@pytest.mark.parametrize(
    ("source", "expected"), (MISSING_FIELDS | NULL_AND_TRUTH | NUMBERS_AND_TEXT | SYNTAX | FUNCTIONS | MACROS).items()
)
def test_results(source, expected):
    # Compared as text, because in Python False == 0 and 1 == 1.0.
    assert repr(compile_expression(source).evaluate(EVENT)) == repr(expected)


def test_async_is_the_incoming_event():
    condition = compile_expression("event.data.id == async.data.id")
    assert condition.matches({"data": {"id": 1}}, {"data": {"id": 1}})
    assert not condition.matches({"data": {"id": 1}}, {"data": {"id": 2}})


def test_a_missing_condition_is_false():
    assert compile_expression("event.m").matches(EVENT) is False


@pytest.mark.parametrize("source", ["event.n", "event.nothing", "true && event.s", "[true]"])
def test_a_condition_must_give_a_boolean(source):
    with pytest.raises(ExpressionError, match="true or false"):
        compile_expression(source).matches(EVENT)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "Unfinished expression"),
        ("event.n ==", "Unfinished expression at line 1, column 9"),
        ("event.n\n = 1", "Unexpected '=' at line 2, column 2"),
        ("1 inevent.items", "Unexpected 'inevent' at line 1, column 3"),
        ("b'bytes'", "Unexpected"),
        (r"'\q'", "Invalid literal"),
        (r"'\UFFFFFFFF'", "Invalid literal"),
        ("1e999", "Invalid literal"),
        ("9" * 5000, "Invalid literal"),
        ("1 + data.id", "Unknown variable 'data' at line 1, column 5"),
        ("[1].all(x, true) && x", "Unknown variable 'x'"),
        ("event.s.trim()", "Unknown function 'trim' at line 1, column 9"),
        ("size()", "Wrong number of arguments"),
        ("has(event)", "takes one field"),
        ("event.items.all(1, true)", "takes a name and an expression"),
        ("event{a: 1}", "Unsupported syntax at line 1, column 1"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_found_when_compiling(source, message):
    with pytest.raises(ExpressionError, match=message):
        compile_expression(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("event.s > 1", "Cannot apply '>' to string and number"),
        ("true > 0", "boolean and number"),
        ("[1] < [2]", "list and list"),
        ("true + true", "boolean and boolean"),
        ("event.s * 2", "string and number"),
        ("'a' in event.s", "string and string"),
        ("!event.n", "to number"),
        ("event.n.all(x, true)", "to number"),
        ("{true: 1}", "keys must be"),
        ("1 % 0", "Division by zero"),
        ("1 / 0 > 1 || false", "Division by zero"),
        ("1e308 * 10", "out of range"),
        ("double('nan')", "out of range"),
        ("uint(-1)", "out of range"),
        ("date(1e30)", "out of range"),
        ("bool('maybe')", "invalid"),
        ("timestamp(0).getHours('Mars/Olympus')", "invalid"),
        ("b64decode('?')", "invalid"),
        ("now_plus('1y')", "invalid"),
        ("event.s.matches('(')", "regular expression"),
    ],
)
def test_mistakes_found_when_evaluating(source, message):
    expression = compile_expression(source)
    with pytest.raises(ExpressionError, match=message):
        expression.evaluate(EVENT)


def test_threads_share_the_parser_and_expressions():
    def add_to_each(n):
        items = compile_expression(f"[{n}]").evaluate({}) * 2000
        return set(compile_expression("event.items.map(x, x + event.n)").evaluate({"items": items, "n": n}))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_to_each, range(16))) == [{2 * n} for n in range(16)]
