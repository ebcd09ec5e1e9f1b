"""Which simlearn this is. Another release may learn another measure from the same inputs."""

from functools import cache
from importlib.metadata import distributions


@cache
def release() -> str:
    return next((found.version for found in distributions(name="simlearn")), "not installed")
