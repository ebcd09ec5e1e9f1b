"""The `simlearn` command: finds each subcommand in its own module and reports failures."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from simlearn.base.interrupts import plain_interrupts
from simlearn.cli.compile_notice import announce_compiling

COMMANDS = (
    "learn", "retrieve", "match", "evaluate", "predict", "report", "teach", "export", "complete",
    "batch", "serve",
)  # fmt: skip
BAD_INPUT = 2
INTERRUPTED = 130  # 128 + SIGINT, as a shell reports it
PIPE_CLOSED = 141  # 128 + SIGPIPE
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # the imports alone make half a million, all long-lived


def _say(prefix: str, message: object) -> None:
    lines = (line.strip() for line in str(message).splitlines())
    click.echo(f"{prefix}: {' '.join(filter(None, lines))}", err=True)


def _cause(error: Exception) -> object:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return error


@contextmanager
def _reporting() -> Iterator[None]:
    """Turn each expected way of failing into one line and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What goes into a pipe or a file is UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    try:
        with warnings.catch_warnings(), plain_interrupts():
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout once more on its way out, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(PIPE_CLOSED)
    except (KeyboardInterrupt, click.Abort):
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)
    except click.exceptions.NoArgsIsHelpError:
        raise
    except (ValueError, OSError, click.UsageError) as error:
        _say("Error", _cause(error))
        sys.exit(BAD_INPUT)


class _Commands(click.Group):
    def __call__(self, *args: Any, **options: Any) -> Any:
        """Run as a program of its own, sparing the garbage collector most of its rounds."""
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        announce_compiling()
        try:
            return super().__call__(*args, **options)
        except SystemExit:
            gc.freeze()  # or else the interpreter walks every object several times on its way out
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        with _reporting():
            return super().invoke(ctx)


@click.group(
    "simlearn",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="simlearn")
def main() -> None:
    """Learn readable similarity measures for case-based reasoning."""
