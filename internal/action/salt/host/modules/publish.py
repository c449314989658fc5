"""Refuses calls to other minions, to which Salt would answer nothing."""

from typing import Any, NoReturn

from salt.exceptions import CommandExecutionError


def _refuse(function: str) -> NoReturn:
    raise CommandExecutionError(
        f"publish.{function} needs a master; share data through the mine, "
        "or act on other hosts with an orchestrate play"
    )


def publish(*_args: Any, **_kwargs: Any) -> NoReturn:
    """Needs a master."""
    _refuse("publish")


def full_data(*_args: Any, **_kwargs: Any) -> NoReturn:
    """Needs a master."""
    _refuse("full_data")


def runner(*_args: Any, **_kwargs: Any) -> NoReturn:
    """Needs a master."""
    _refuse("runner")
