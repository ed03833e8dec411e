"""What one expression may cost, and how it fails."""

MAX_SOURCE_LENGTH = 8192
MAX_DEPTH = 64
MAX_PATTERN_LENGTH = 1024
MAX_PATTERN_BYTES = 128 * 1024  # RE2 can take quadratic time to compile: a megabyte of `a{0,1000}` takes seconds
CACHED_EXPRESSIONS = 2048

# A step is one node of a macro's body run once, one item compared or copied, or this many characters read.
MAX_STEPS = 200_000
CHARACTERS_PER_STEP = 32


class ExpressionError(Exception):
    """An expression cannot be compiled, or cannot be evaluated on this data."""


class BudgetError(ExpressionError):
    """Unlike other errors, this one ends the evaluation even inside `&&` or `||`."""


class Budget:
    """The work left to one evaluation."""

    __slots__ = ("patterns", "steps")

    def __init__(self) -> None:
        self.steps = MAX_STEPS
        self.patterns: set[str] = set()  # regular expressions whose compilation is already paid for

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise BudgetError(f"The expression needs more than {MAX_STEPS:,} steps on this data.")

    def read(self, value: object) -> None:
        if type(value) is str and len(value) >= CHARACTERS_PER_STEP:
            self.spend(len(value) // CHARACTERS_PER_STEP)
