"""Showing that long work is under way."""

from tqdm.auto import tqdm


def progress(total: int, description: str, unit: str, verbose: bool) -> tqdm:
    """A progress bar on standard error, for work that lasts more than two seconds."""
    return tqdm(desc=description, total=total, unit=unit, disable=not verbose, delay=2, leave=False)
