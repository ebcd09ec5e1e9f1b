"""myCBR projects: a zip of a model (`NAME.myCBR`) and its cases (`NAME.myCB`), both XML."""

from simlearn.exchange.mycbr.cases import read_instances
from simlearn.exchange.mycbr.model import read_measure
from simlearn.exchange.mycbr.writing import write_project

__all__ = ["read_instances", "read_measure", "write_project"]
