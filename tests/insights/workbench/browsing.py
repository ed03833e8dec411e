"""The Insights page, as its script drives it."""

import html
import re

PAGE = "/env/dev/insights/"


def post(client, path, **fields):
    return client.post(PAGE + path, fields, headers={"HX-Request": "true"})


def run(client, sql, **fields):
    return post(client, "run/", sql=sql, **fields)


def result_path(client, sql):
    return f"results/{run(client, sql).context['past'].id}/"


def words(response):
    """What a reader sees."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())
