"""The ``xcausal`` command."""

import os
import signal
import traceback
from collections.abc import Sequence

import click

from xcausal.cli.commands import commands


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is reported in one line."""
    # Batch systems end a job with SIGTERM, which would otherwise skip the clean-up.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return commands.main(arguments, "xcausal", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("Interrupted.", 130)
    except Exception as error:
        if os.environ.get("XCAUSAL_TRACEBACK"):
            traceback.print_exc()
        worded = isinstance(error, ValueError | TypeError | OSError)
        return _fail(str(error) if worded else f"{type(error).__name__}: {error}", 1)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _fail(message: str, status: int) -> int:
    click.echo(f"xcausal: {' '.join(message.split())}", err=True)
    return status
