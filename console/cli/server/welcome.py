"""What a server prints once it is ready."""

from pathlib import Path

import click

from console.cli.server.options import ServerOptions


def dev_advice(chosen: ServerOptions, with_shop: bool) -> list[str]:
    from django.conf import settings

    from ui.formats import public_url

    lines = ["An example shop is sending traffic. Open a failed payment and press Replay.", ""] if with_shop else []
    lines += [f"To connect {'your own' if with_shop else 'an'} app, start it with INNGEST_DEV={settings.INNGEST_DEV}"]
    if not chosen.sdk_url:
        return [*lines, "and give Stepwell its serve URL: stepwell dev -u http://127.0.0.1:8000/api/inngest"]
    return lines + [
        f"Its functions are picked up from {public_url(url)} whenever it is running." for url in chosen.sdk_url
    ]


def welcome(url: str | None, advice: list[str], data_dir: Path, chosen: ServerOptions) -> str:
    name = f"Stepwell ({', '.join(chosen.role)})" if chosen.role else "Stepwell"
    where = "the database that you gave" if chosen.database_url else data_dir
    paragraphs = [
        [f"{name} is ready at {click.style(url, bold=True)}" if url else f"{name} is ready."],
        advice,
        [f"Temporal's workflows are followed at {address}/{namespace}." for address, namespace in chosen.temporal],
        [f"Data is kept in {where}. Press Ctrl-C to stop."],
    ]
    return "".join("\n" + "\n".join(lines) + "\n" for lines in paragraphs if lines)
