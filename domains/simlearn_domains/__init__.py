"""Ready domains: data or a generator, a teacher or a target, and a knowledge file.

Nothing here imports simlearn, so a teacher is independent of the code that it tests.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

# Each domain is a function of that name. It loads on first use, so listing the names is free.
_HOMES = {
    "pc": "computers",
    "pc_uses": "computer_uses",
    "iris": "bundled",
    "wine": "bundled",
    "breast_cancer": "bundled",
    "diabetes": "bundled",
    "balance": "rules",
    "monks": "rules",
    "friedman": "rules",
    "delivery": "rules",
}
NAMES = tuple(_HOMES)


def load(name: str) -> dict[str, Any]:
    """The parts of the domain called `name`, with the path of its knowledge file.

    Examples
    --------
    >>> sorted(load("pc"))
    ['cases', 'description', 'knowledge', 'queries', 'teacher']
    """
    make = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    knowledge = Path(__file__).with_name("knowledge") / f"{name}.toml"
    return {**make(), "knowledge": knowledge}
