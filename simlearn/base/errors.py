"""Errors that say which file, entry or cell they come from."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from simlearn.base.wording import faults


def reason(error: ValueError) -> str:
    """What is wrong, on one line."""
    return faults(error) if isinstance(error, ValidationError) else str(error)


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Start the message of any `ValueError` with `subject`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject}: {reason(error)}") from None


def check_not_newer(version: object, newest: int) -> None:
    """Refuse a later release's format. Call it first, as such a file may have unknown keys."""
    if isinstance(version, int) and version > newest:
        raise ValueError(f"its format version {version} is newer than {newest}; upgrade simlearn")
