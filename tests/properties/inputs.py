"""Valid documents with a few parts changed. Random bytes would get no further than a parser's first check."""

import copy
import json
import os

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

FACTOR, SEED = (int(os.environ.get(name, "1")) for name in ("FUZZ_FACTOR", "FUZZ_SEED"))


class Written(str):
    """JSON text that is put in as it stands, since no Python value is written so."""


# It does not compress, so it overflows an index entry.
LONG = "".join(chr(0x4E00 + number**3 % 20_011) for number in range(3_000))
STRINGS = [
    *("", " ", "a", "A/b.*", "0", "-1", "1e999", "NaN", "null", "é", "ß", "İ", "²", "٣", "😀", "\n", "\\", '"', "'"),
    *("\0", "a\0", "\ud83d", "\ude00a", "\\u0000", "\\ud83d", "%s", "%", "{0}", "<b>", "../", "_inngest", "$text"),
    *("😀" * 255, "a" * 256, LONG, "9" * 5_000),
]
SHORT = [text for text in STRINGS if len(text) < 10]
NUMBERS = [
    *(0, 1, -1, 2, 0.5, -0.0, 2**15, 2**31 - 1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63) - 1, 2**64, 10**400),
    *(1e308, -1e308, 5e-324),
    *map(
        Written, ("1e999", "1e-99999", "0e99999999999999999999", "0." + "1" * 20_000, "9" * 4_301, "NaN", "-Infinity")
    ),
]
TIMES = [
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "1900-01-01T00:00:00Z", "1969-12-31T23:59:59Z"),
    *("8999-12-31T23:59:59Z", "9999-12-31T23:59:59.999999999Z", "9999-12-31T23:59:59-23:59", "2026-02-30T00:00:00Z"),
    *("2026-03-29T02:30:00", "2026-03-12", "2026-06-30T23:59:60Z", "Fri, 31 Dec 9999 23:59:59 -2359"),
]
DURATIONS = ["0s", "1ns", "-1s", "1.5h", "366d", "106751d", "315576000000s", "-315576000000s", "9" * 400 + "s", "1y"]
URLS = [
    *("http://", "http://[", "http://[::1", "http://127.0.0.1:99999/", "http://127.0.0.1:x/", "http://127.0.0.1\0/"),
    *("http://a:b@127.0.0.1:1/?k=%ff#f", "//127.0.0.1", "http://xn--/", "http://./", f"http://127.0.0.1:1/{LONG}"),
]
SHAPES = [
    *(None, True, False, [], {}, [None], [[]], [{}], {"": None}, {"\0": "\0"}, {"\ud83d": 1}, {LONG: LONG}),
    *({"$text": "{"}, {"$text": ' "\\ud83d" '}, {"$text": "\ud83d"}, Written('{"a":1,"a":{}}')),
    *(Written("[" * depth + "]" * depth) for depth in (120, 129, 600, 5_000)),
    *(Written('{"a":' * depth + "1" + "}" * depth) for depth in (120, 400)),
]
ANYTHING = [*SHAPES, *STRINGS, *NUMBERS]


def for_any(count, *strategies):
    """The same `count` examples every time. `make fuzz` multiplies them, and can choose others."""
    chosen = settings(
        max_examples=count * FACTOR,
        derandomize=False,  # hypothesis turns it on in CI, where it would be at odds with the seed
        database=None,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],  # a mutant is small already, and its seed does not shrink
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(SEED)(chosen(given(*strategies)(test)))


def write(value):
    if isinstance(value, Written):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{write(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(write, value)) + "]"
    return json.dumps(value)


def phrases(*parts, most=7):
    """Text strung together from a syntax's own parts."""
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


@st.composite
def mutants(draw, *documents):
    """The JSON text of one of `documents`, after one to three changes."""
    random = draw(st.randoms(use_true_random=True))  # hypothesis seeds it; its own draws would favour the first fields
    holder = [copy.deepcopy(random.choice(documents))]
    for _ in range(random.choice([1, 1, 2, 3])):
        _change(holder, random)
    return write(holder[0])


@st.composite
def bodies(draw, *documents):
    """Mutants as bytes. A few are cut, spliced or in another encoding."""
    text, random = draw(mutants(*documents)), draw(st.randoms(use_true_random=True))
    body = text.encode(random.choice([*["utf-8"] * 20, "utf-8-sig", "utf-16"]))
    if random.random() < 0.1:
        place = random.randrange(len(body))
        return body[:place] + random.choice([b"", b"\xff", b"\0", b"\\", b'"', b"\n"]) + body[place + 1 :] * (place % 2)
    return body


def _change(holder, random):
    places = list(_places(holder))
    parent, key = random.choice(places)
    old, kind = parent[key], random.random()
    if kind < 0.5:
        parent[key] = copy.deepcopy(random.choice(_alike(old, random)))
    elif kind < 0.7 or parent is holder:
        parent[key] = copy.deepcopy(random.choice(ANYTHING))
    elif kind < 0.8:
        del parent[key]
    elif kind < 0.9:
        # Another part of the same document, which makes repeated ids, cycles and times out of order.
        others = [one[name] for one, name in places if type(one[name]) is type(old)]
        parent[key] = copy.deepcopy(random.choice(others))
    elif isinstance(parent, list):
        parent.insert(random.randrange(len(parent) + 1), copy.deepcopy(old))
    else:
        parent[random.choice(STRINGS)] = parent.pop(key)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _alike(old, random):
    """Values that a check of the type alone lets through."""
    if not isinstance(old, str):
        return NUMBERS if type(old) in (int, float) else SHAPES
    if old.isascii() and old.isdigit():
        return [write(number) for number in NUMBERS]
    if old.startswith("http"):
        return URLS
    if old[:1].isdigit() and old[-1] in "Zsmhd":
        return TIMES if old.endswith("Z") else DURATIONS
    return random.choice([STRINGS, [old + more for more in STRINGS]])
