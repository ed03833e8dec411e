"""`error_pattern(message)`: what the messages of one error have in common.

Ids, amounts and times become *. Error codes and HTTP statuses stay, since a 503 and a 401 need different remedies.
The rules apply in order: shapes that cannot be codes are masked, codes are marked, and any other word with a digit in
it is masked.
"""

from django.db import migrations

_KEEP = "\x01"  # goes before a word that is not to be masked
_START = rf"(?<!{_KEEP})\m"
_END = r"(?![\w%]|[.,:/-]\d)"  # of a number that is not part of a longer one
_BETWEEN = r"""[ =:#"'(\[]{0,5}"""
_STATUS = r"(?:20[0-7]|30[0-8]|4[0-2]\d|431|451|499|50\d|51[01]|52\d|530|55[0-4])"
_UNITS = "ms|seconds|bytes|characters|rows|items|records|results|tokens|messages|events|orders|users|files|times"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_CURRENCY = "(?:USD|EUR|GBP|JPY|CAD|AUD|CHF|INR|usd|eur|gbp)"
_REASONS = (
    "Bad (?:Request|Gateway)|Unauthorized|Payment Required|Forbidden|Not (?:Found|Acceptable|Implemented|Modified)"
    "|Method Not|Request (?:Time|Entity)|Conflict|Gone|Precondition|(?:Payload|Content) Too|Unsupported Media"
    "|Unprocessable|Too Many|Internal Server|Service (?:Temporarily )?Unavailable|Gateway Time|(?:Client|Server) Error"
    "|Moved|status|response"
)
_NAMES_WITH_DIGITS = (
    r"[vV]\d|[sS]3|(?:ec|EC)2|(?:utf|UTF)(?:8|16)|(?<=utf-|UTF-)(?:8|16)|(?:sha|SHA)(?:1|256|512)|md5|[bB]ase64|(?:u?int|float)(?:8|16|32|64)"
    r"|(?:oauth|OAuth|http|Http)2|(?:ip|IP)v[46]|[xX]509|psycopg2|(?:sqlite|urllib|boto|python)3|line[12]"
)

# Each is a pattern and its replacement. One that begins with (?i) ignores case.
_SHAPES = [
    (r"[\x01-\x20]+", " "),
    (r"[\w.+%-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\*\*+\w*", "*"),
    # A URL's query, and the values in PostgreSQL's detail.
    (r"""(?<=[\w/*])\?[\w%.\[\]-]+=[^ "')]*""", "?*"),
    (r"(\)=|Failing row contains )\(.*\)", r"\1(*)"),
    (
        r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
        rf"|\m(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{{0,6}},? )?(?:\d\d? {_MONTH}|{_MONTH} \d\d?(?:st|nd|rd|th)?)\M(?:,? \d{{4}})?"
        r"|\m\d\d?:\d\d(?::\d\d)? ?[AaPp][Mm]\M"
        r"|\m\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?"
        r"|(?<!\w)\[?(?:(?:[0-9a-f]{1,4}:){7}|(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*)?::)[0-9a-f:]+\M(?:\]:\d+|\])?"
        rf"|(?:[$€£¥₹]|\m{_CURRENCY} ?)-?\d+(?:[.,]\d+)*|\m\d+(?:[.,]\d+)* ?(?:€|{_CURRENCY}\M)",
        "*",
    ),
    # Whatever is called an id or numbers a thing, and codes that are no error's.
    (rf"(?i)(\m(?:order|user|customer|account|invoice|item|product|ticket|index|row|line){_BETWEEN})\d+\M", r"\1*"),
    (r"""((?:(?:\m|_)(?:id|ID)|[a-z]Id)(?:["']? ?[:=] ?["']?| ["']))(?!ObjectId)[\w+/=-]+""", r"\1*"),
    (
        r"(?i)(\m(?:zip|postal|post|area|promo|coupon|discount|verification|invite|product|tracking)[ _]?code"
        rf"{_BETWEEN})\w*\d\w*",
        r"\1*",
    ),
]
_CODES = [
    (
        rf"(?i)((?:code|\merrno|\msqlstate|status|\msignal|\mexit(?:ed with)?){_BETWEEN}-?)"
        rf"(\d{{1,6}}|\d\d[a-z]\d\d|[a-z]{{1,4}}\d{{2,6}}|0x[0-9a-f]{{1,8}}){_END}",
        rf"\1{_KEEP}\2",
    ),
    (rf"(?i)((?:error|\merr|^msg)_?{_BETWEEN}-?)(\d{{1,5}}|0x[0-9a-f]{{8}}){_END}(?! (?:{_UNITS})\M)", rf"\1{_KEEP}\2"),
    (
        r"(?i)((?:^|\m(?:http(?:/[\d.]+|_)?|returned|answered|responded|replied|response|got|received|failed|rejected"
        r"|said|gave|upstream|gateway|server|api|(?:get|post|put|patch|delete) [^ ]*/[^ ]*(?= ))"
        rf"(?: with)?(?: an?)?|exception){_BETWEEN}|[(\[]|-> |: (?=\d+$))({_STATUS}){_END}(?! (?:{_UNITS})\M)",
        rf"\1{_KEEP}\2",
    ),
    # Known by what follows: a status's reason, or the way in which gRPC, MySQL and PostgreSQL begin.
    (
        rf"{_START}({_STATUS}(?=:? \(?(?:{_REASONS}))|\d\d?(?= [A-Z_]{{7,}}:)|(?<=^\()\d{{4}}(?=, )"
        r"|^\d\d[0-9A-Z]{3}(?=: )|(?<=\d \()\d\d[0-9A-Z]{3}(?=\):))",
        rf"{_KEEP}\1",
    ),
    (r"\m((?:ORA|PLS|TNS|ERR|ERROR|AUTH|API|HTTP)-)(\d{3,5})\M", rf"\1{_KEEP}\2"),
    (
        rf"{_START}((?:E|TS|PGRST|AADSTS|SQL|HTTP)\d{{3,6}}|P[1-6]0\d\d|(?:ERR|ER|SSL|TLS)_[A-Z0-9_]+)\M",
        rf"{_KEEP}\1",
    ),
    (rf"(?<![A-Za-z0-9{_KEEP}])((?:{_NAMES_WITH_DIGITS})(?:[A-Z][a-z]{{3,}})*)(?![A-Za-z0-9])", rf"{_KEEP}\1"),
]
_IDS = [
    # After a prefix, an id need not have a digit.
    (
        rf"{_START}([a-z]{{2,8}}_(?:test_|live_)?|(?:org|sk|chatcmpl|file)-)"
        r"(?:[A-Za-z0-9]*\d[A-Za-z0-9]*|(?:[a-f]{2}){2,}|(?=[a-z]*[A-Z][a-z]*[A-Z])[A-Za-z]{10,})\M",
        r"\1*",
    ),
    (rf"(?<![\w{_KEEP}-])(?=[\w-]*\d)(?=[\w-]*[a-z][A-Z])[\w-]{{20,}}", "*"),
    (rf"{_START}(?:\w*\d\w*|[a-f]{{7,}}\M)", "*"),
    (_KEEP, ""),
    # A number with a sign or separators, or a list of any length, is one *.
    (r"(?:(?<![\w*])[+-])?\*(?:(?:[-+.,:/_]|, | |', '|\", ?\")?\*)*", "*"),
]


def _literal(text: str) -> str:
    return "E'{}'".format(text.replace("\\", "\\\\").replace("'", "''"))


# The cut before masking bounds the time. The cut after it falls at the same word however long the ids were.
_ERROR_PATTERN = """
CREATE FUNCTION error_pattern(message text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $body$
DECLARE
    pattern text COLLATE "C" := left(coalesce(message, ''), 1000);
BEGIN
    {}
    pattern := btrim(pattern);
    RETURN CASE WHEN length(pattern) > 300 THEN left(pattern, 300) || '…' ELSE pattern END;
END $body$
""".format(
    "\n    ".join(
        f"pattern := regexp_replace(pattern, {_literal(rule)}, {_literal(replacement)}, 'g');"
        for rule, replacement in (*_SHAPES, *_CODES, *_IDS)
    )
)


class Migration(migrations.Migration):
    dependencies = [("runs", "0002_rollup_triggers")]

    operations = [migrations.RunSQL([_ERROR_PATTERN], "DROP FUNCTION error_pattern")]
