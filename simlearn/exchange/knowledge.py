"""Knowledge, from any of the forms in which a user may give it."""

import os
from collections.abc import Mapping
from typing import Any

from simlearn.base.storage import PathLike
from simlearn_filters import Knowledge


def read_knowledge(
    source: PathLike | Knowledge | Mapping[str, Any] | None,
    confidence: float = 1.0,
    *,
    changed_only: bool = True,
) -> Knowledge:
    """What an expert has changed in a measure's workbook, or what a knowledge file states.

    Parameters
    ----------
    source : path, Knowledge, dict or None
        A path that ends in `.xlsx` is a workbook that `write_workbook` wrote.
    confidence : float
        From 0 to 1, for the attributes whose `confidence` in the workbook is blank.
    changed_only : bool
        If false, the numbers that the expert left alone are stated too.
    """
    if not (isinstance(source, str | os.PathLike) and str(source).lower().endswith(".xlsx")):
        return Knowledge.of(source)
    from simlearn.exchange.workbook import workbook_knowledge  # openpyxl is slow to import

    return workbook_knowledge(source, confidence, changed_only=changed_only)
