import click

sql = click.Command("sql")
