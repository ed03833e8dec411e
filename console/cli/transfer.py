import click

import_files, export = click.Command("import"), click.Command("export")
