"""`stepwell backup` and `stepwell restore`. Neither migrates, so they work on the database of any version."""

from pathlib import Path

import click

from console import paths, postgres
from console.cli.options import database_options, option
from console.cli.signals import interrupt_when_stopped
from console.cli.target import database_of, installed_data_dir
from console.paths import find_secret_key
from console.postgres.binaries import OLDEST_MAJOR


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@database_options
def backup(file: Path, data_dir: Path | None, database_url: str | None) -> None:
    """Save the database and its secret key in one private file. Servers can keep running."""
    from console.backups import write_backup

    interrupt_when_stopped()
    data_dir = data_dir or installed_data_dir()
    with database_of(data_dir, database_url) as url:
        write_backup(url, find_secret_key(data_dir), file)
    source = "the database" if database_url else data_dir
    click.echo(f"Saved {source} in {file}. It holds the secret key and every payload, so keep it private.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@database_options
@option(
    "--postgres-version",
    type=click.IntRange(OLDEST_MAJOR),
    default=OLDEST_MAJOR,
    help="Make the embedded database with this major version or a later one.",
)
def restore(file: Path, data_dir: Path | None, database_url: str | None, postgres_version: int) -> None:
    """Load a backup into a new data directory or an empty database."""
    from console.backups import open_backup
    from console.startup import save_secret_key

    interrupt_when_stopped()
    with open_backup(file) as saved:
        if database_url:
            saved.restore(database_url)
        elif data_dir:
            known_key = find_secret_key(data_dir)
            if known_key and saved.secret_key not in ("", known_key):
                raise click.ClickException(
                    f"STEPWELL_SECRET_KEY or {data_dir} holds another secret key than the backup's, and a restore "
                    "replaces nothing. Unset the variable, or give a new --data-dir."
                )
            with postgres.EmbeddedPostgres(data_dir, max(postgres_version, saved.about.postgres_major)) as embedded:
                saved.restore(embedded.url)
                if saved.secret_key:
                    save_secret_key(data_dir, saved.secret_key)
        else:
            raise click.UsageError("Say where to restore to: a new --data-dir, or an empty --database-url.")
    click.echo(f"Restored a backup of Stepwell {saved.about.stepwell_version}. Its open runs go on once it is started.")
    if database_url and saved.secret_key:
        click.echo(f"STEPWELL_SECRET_KEY must be the backup's: `unzip -p {file} {paths.SECRET_KEY_FILE}` prints it.")
