"""A measure as a workbook, which an expert can edit and hand back."""

from simlearn.exchange.workbook.knowledge import workbook_knowledge
from simlearn.exchange.workbook.reading import read_measure
from simlearn.exchange.workbook.writing import write_workbook

__all__ = ["read_measure", "workbook_knowledge", "write_workbook"]
