"""Writing to a terminal, which must never take users' text for commands of its own."""

import json
from typing import Any, NoReturn

import typer


def printable(text: object) -> str:
    """With escape sequences, direction overrides and other invisible characters spelt out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(message: str) -> None:
    typer.echo("\n".join(map(printable, message.split("\n"))), err=True)


def fail(message: str, exit_code: int = 1) -> NoReturn:
    say(message)
    raise typer.Exit(exit_code)


def show_json(document: Any) -> None:
    typer.echo(json.dumps(document, indent=2))
