"""The content security policy. No page may run inline or evaluated script, or reach another site."""

_TEMPLATE = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; style-src 'self' {styles}; "
    # Waterfall bars and Plotly's drawings are placed by style attributes.
    "style-src-attr 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
# The two <style> elements that the pinned Plotly adds: an empty one, which it fills by script, and that of its maps.
_PLOTLY = ("47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=", "+T/hjl2XrgJTzSRmeB5fsPRFBPiVBrjXputZE8EKXwg=")
POLICY = _TEMPLATE.format(styles=" ".join(f"'sha256-{digest}'" for digest in _PLOTLY))
# Ace writes its style sheets into the page.
EDITOR_POLICY = _TEMPLATE.format(styles="'unsafe-inline'")
