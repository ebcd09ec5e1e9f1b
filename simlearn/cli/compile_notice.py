"""Telling the user, once, why a command's first run is slow."""

import logging
import sys

import click

_NOTICE = "Compiling kernels for this machine; later runs start sooner."
_log = logging.getLogger("simlearn.compiling")


class _Once(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log.removeHandler(self)
        from tqdm import tqdm

        tqdm.write(_NOTICE, sys.stderr)  # above any progress bar


_handler = _Once()


def announce_compiling() -> None:
    _log.setLevel(logging.INFO)
    _log.addHandler(_handler)


def silence_if_quiet(context: click.Context, option: click.Parameter, quiet: bool) -> bool:
    if quiet:
        _log.removeHandler(_handler)
    return quiet
