"""Write reference.md from the docstrings, as Markdown that reads well without the site."""

import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from numpydoc.docscrape import NumpyDocString, Parameter

PAGE = Path(__file__).with_name("reference.md")
MODULES = ("simlearn", "simlearn.vision", "simlearn.graphs", "simlearn_filters")
INTRODUCTION = """\
<!-- `make docs` writes this page from the docstrings. Edit those. -->

# API reference

Bad input raises a `ValueError` that names the cause. The estimators also have scikit-learn's usual
methods, such as `get_params` and `score`. In the examples, `np` is NumPy and `pd` is pandas."""
SIGNATURE_WIDTH = 80


def public_objects() -> Iterator[tuple[str, str, Any]]:
    """The module, name and value of each class and function, where it is first exported."""
    seen = []
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if (inspect.isclass(value) or inspect.isfunction(value)) and value not in seen:
                seen.append(value)
                yield module.__name__, name, value


def public_members(value: Any) -> Iterator[tuple[str, Any]]:
    """A class's methods and properties, without those that other libraries give it."""
    for name in dir(value) if inspect.isclass(value) else ():
        member = getattr(value, name, None)
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        is_public = inspect.isroutine(function) and not name.startswith("_")
        if is_public and str(getattr(function, "__module__", "")).startswith("simlearn"):
            yield name, member


def is_property(member: Any) -> bool:
    return isinstance(member, property | cached_property)


def parameters(value: Any) -> list[inspect.Parameter]:
    """What a caller may pass, without the annotations."""
    return [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]


def docstring(value: Any) -> NumpyDocString:
    return NumpyDocString(inspect.getdoc(value) or "")


def reference() -> str:
    """The whole page."""
    objects = list(public_objects())
    blocks = [INTRODUCTION]
    for module in MODULES:
        own = [(name, value) for home, name, value in objects if home == module]
        rows = [f"| [`{name}`](#{name.lower()}) | {_summary(value)} |" for name, value in own]
        blocks += [f"## {module}", "\n".join(["| Name | What it is |", "|---|---|", *rows])]
        for name, value in own:
            blocks += _entry(name, value)
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    members = dict(public_members(value))
    properties = [
        Parameter(member_name, "", [_summary(member)])
        for member_name, member in members.items()
        if is_property(member)
    ]
    yield f"### {name}"
    yield from _described(name, value, properties)
    for member_name, member in members.items():
        if not is_property(member):
            yield f"#### {name}.{member_name}"
            yield from _described(member_name, member, [])


def _described(name: str, value: Any, properties: list[Parameter]) -> Iterator[str]:
    text = docstring(value)
    yield f"```py\n{_call(name, value)}\n```"
    yield _summary(value)
    if text["Extended Summary"]:
        yield "\n".join(text["Extended Summary"])
    listed = {entry.name for entry in text["Attributes"]}
    lists = {
        "Parameters": text["Parameters"],
        "Returns": text["Returns"],
        "Attributes": text["Attributes"] + [p for p in properties if p.name not in listed],
    }
    for title, items in lists.items():
        if items:
            yield f"**{title}**"
            yield "\n".join(map(_bullet, items))
    if text["Examples"]:
        yield "\n".join(["```pycon", *text["Examples"], "```"])


def _summary(value: Any) -> str:
    return " ".join(docstring(value)["Summary"])


def _call(name: str, value: Any) -> str:
    shown = [p.replace(default=...) if _is_elaborate(p.default) else p for p in parameters(value)]
    call = f"{name}{inspect.Signature(shown)}".replace("=Ellipsis", "=...")
    return textwrap.fill(call, SIGNATURE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _is_elaborate(default: Any) -> bool:
    """Whether it is an object whose text would say little, or differ between machines."""
    plain = str | int | float | tuple | list | dict | None
    return default is not inspect.Parameter.empty and not isinstance(default, plain)


def _bullet(item: Parameter) -> str:
    names = ", ".join(f"`{name}`" for name in item.name.split(", ") if name)
    head = f"{names} ({item.type})" if names and item.type else names or item.type
    return f"- {head}: {' '.join(item.desc)}" if item.desc else f"- {head}"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
