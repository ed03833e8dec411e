"""Text on its way into a spreadsheet."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_sheet_text(text: str) -> str:
    """Marked as text if a spreadsheet would run it. Some skip leading space first."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
