"""The `truerisk` command. Commands import what they need when they run, so that `--help` is quick."""

import gc

import typer

from truerisk.cli import operations, results

app = typer.Typer(
    help="True risks for statistical learning, exact or with honest error bars.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(results.run)
app.command()(results.examples)
app.command()(results.runs)
app.command()(results.compare)
app.command()(operations.serve)
app.command()(operations.worker)
app.command()(operations.migrate)
app.command()(operations.health)
app.command()(operations.openapi)
app.add_typer(operations.keys, name="keys")


def main() -> None:
    # At the default of 700, a third of the time that imports take goes to looking for garbage among them.
    gc.set_threshold(100_000)
    app(prog_name="truerisk")
