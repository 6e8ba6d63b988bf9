"""The ``xcausal`` command."""

import os
import signal
import traceback
from collections.abc import Sequence

import click

from xcausal.cli.commands import commands
from xcausal.cli.outputs import remove_drafts


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is reported in one line."""
    previous = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return commands.main(arguments, "xcausal", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except Exception as error:
        if os.environ.get("XCAUSAL_TRACEBACK"):
            traceback.print_exc()
        worded = isinstance(error, ValueError | TypeError | OSError)
        return _fail(str(error) if worded else f"{type(error).__name__}: {error}", 1)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _stop(number: int, frame: object) -> None:
    """Leave at once. An exception could strike inside xarray's file lock, and hang the clean-up."""
    remove_drafts()
    os.write(2, b"xcausal: Interrupted.\n")
    os._exit(130)


def _fail(message: str, status: int) -> int:
    click.echo(f"xcausal: {' '.join(message.split())}", err=True)
    return status
