import json
import traceback

from runs.error_chain import read_chain


def chain(reported):
    return [(error.relation, error.name, error.message, error.code) for error in read_chain(json.dumps(reported))]


def test_python_gives_its_causes_only_in_the_traceback():
    try:
        try:
            try:
                json.loads("")
            except ValueError:
                raise OSError("no: disk\nfull")  # noqa: B904
        except OSError as cause:
            raise RuntimeError("declined") from cause
    except RuntimeError as error:
        stack = "".join(traceback.format_exception(error))
    reported = {"name": "RuntimeError", "message": "declined", "code": "unknown", "stack": stack}
    assert chain(reported)[:3] == [
        ("", "RuntimeError", "declined", ""),
        ("Caused by", "OSError", "no: disk\nfull", ""),
        ("While handling", "json.decoder.JSONDecodeError", "Expecting value: line 1 column 1 (char 0)", ""),
    ]
    first, _, third, *_ = read_chain(json.dumps(reported))
    assert "OSError" not in first.stack
    assert [line.is_library for line in third.stack_lines[1:5]] == [False, False, True, True]


def test_a_cause_can_be_any_value():
    reported = {"name": "A", "message": "a", "code": 2**64, "cause": {"name": "B", "cause": {"status": 503}}}
    assert chain(reported) == [
        ("", "A", "a", str(2**64)),
        ("Caused by", "B", "", ""),
        ("Caused by", "", '{"status": 503}', ""),
    ]
    assert chain("boom\ud83d") == [("", "", "boom\ufffd", "")]


def test_a_huge_error_keeps_its_beginning_and_its_end():
    reported = {"name": "E", "message": "m"}
    for _ in range(100):
        reported = {"name": "E", "message": "m", "cause": reported}
    reported |= {"message": f"first{'.' * 3_000_000}last", "stack": "top\n" + "frame\n" * 500_000 + "bottom"}
    errors = read_chain(json.dumps(reported))
    message, lines = errors[0].message, errors[0].stack_lines
    assert (len(errors), message[:5], message[-4:], lines[0].text, lines[-1].text) == (
        11,
        "first",
        "last",
        "top",
        "bottom",
    )
    assert len(message) < 3_000
    assert len(lines) < 3_000
