"""Measures to and from myCBR. Its cases are read like any table, in `tables.reading.mycbr`."""

from simlearn.exchange.mycbr.model import read_measure
from simlearn.exchange.mycbr.writing import write_project

__all__ = ["read_measure", "write_project"]
