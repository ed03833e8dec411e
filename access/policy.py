"""The content security policy. No page may run inline or evaluated script, or reach another site."""

_TEMPLATE = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; style-src 'self' {styles}; "
    # Waterfall bars and Plotly's drawings are placed by style attributes.
    "style-src-attr 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
# The hash is that of an empty <style>, which Plotly adds and then fills by script.
POLICY = _TEMPLATE.format(styles="'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='")
# Ace writes its style sheets into the page.
EDITOR_POLICY = _TEMPLATE.format(styles="'unsafe-inline'")
