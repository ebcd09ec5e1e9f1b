"""A study's grid, spread out into runs that are each named by all that decides their result."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

import simlearn_domains
from simlearn.base.errors import blaming, check_not_newer
from simlearn.base.limits import check_limit
from simlearn.base.release import release
from simlearn.base.storage import PathLike
from simlearn.base.toml_files import read_toml
from simlearn.base.wording import listing
from simlearn.evolution.checkpoint import digest
from simlearn.genome.genome import filters_of
from simlearn.learning.task import seeds_of
from simlearn.measure.measure import Measure
from simlearn.studies.domain import Domain, load_domain
from simlearn.studies.folder import read_described
from simlearn.studies.identity import digest_of
from simlearn.studies.runs import BASELINES, DEFAULT, Filters, Trial
from simlearn_filters import Filter, Knowledge

STUDY_VERSION = 1
_OF_THE_BATCH = {"n_jobs", "cluster", "verbose"}


class PlannedRun(NamedTuple):
    id: str
    labels: dict[str, Any]  # the columns that tell it from the other runs
    domain: Domain
    filters: Filters
    size: int
    settings: dict[str, Any]
    repeat: int


class _Settings(NamedTuple):
    values: dict[str, Any]
    labels: dict[str, Any]
    digest: str


def _several(value: object) -> list[Any]:
    """One value may stand for a list of one."""
    values = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
    return [one.item() if isinstance(one, np.generic) else one for one in values]


_Count = Annotated[int, Field(strict=True, ge=1)]
_Several = BeforeValidator(_several)
_NotEmpty = Field(min_length=1)


class _Study(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: _Count = STUDY_VERSION
    domains: Annotated[list[Any], _Several] = []
    files: Annotated[list[dict[str, Any]], _Several] = []
    filters: Annotated[list[Any], _NotEmpty, _Several] = ["me"]
    sizes: Annotated[list[_Count], _NotEmpty, _Several]
    repeats: _Count = 1
    settings: Annotated[list[dict[str, Any]], _NotEmpty, _Several] = [{}]


def plan(study: PathLike | Mapping[str, Any]) -> list[PlannedRun]:
    """Every run of a study, with its files read. Paths are relative to the study's own file."""
    if isinstance(study, Mapping):
        content = dict(study)
        folder = Path()
        source = "the study"
    elif isinstance(study, str | os.PathLike):
        content = read_toml(study)
        folder = Path(study).parent
        source = str(study)
    else:
        raise ValueError(f"a study is a TOML file or a dict, not {type(study).__name__}")
    with blaming(source):
        check_not_newer(content.get("version"), STUDY_VERSION)
        return _runs(_Study.model_validate(content), folder)


def check_plan(runs: list[PlannedRun]) -> None:
    """Refuse settings that no domain accepts. Any other fault fails only the runs that it is in."""
    smallest: dict[str, dict[Domain, PlannedRun]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.size):
        smallest[run.labels["settings"]].setdefault(run.domain, run)
    for by_domain in smallest.values():
        refusals = []
        for run in by_domain.values():
            try:
                Trial(run.domain, run.size, run.settings, repeat=0).check(DEFAULT)
                break
            except ValueError as error:
                refusals.append(error)
        else:
            raise refusals[0]


def _runs(study: _Study, folder: Path) -> list[PlannedRun]:
    axes = [{name: _axis(name, table[name]) for name in sorted(table)} for table in study.settings]
    counts = len(study.domains) + len(study.files), len(study.filters), len(study.sizes)
    n_settings = sum(prod(map(len, table.values())) for table in axes)
    check_limit("runs in a batch", prod(counts) * n_settings * study.repeats)
    for chain in study.filters:
        if chain not in BASELINES:
            filters_of(chain, Knowledge.of(None))
    domains = [(domain, digest_of(domain)) for domain in _domains(study, folder)]
    filters = [(chain, digest_of(chain)) for chain in study.filters]
    variants = [
        _settings(dict(zip(table, values, strict=True)), folder)
        for table in axes
        for values in product(*table.values())
    ]
    runs = {}
    grid = product(domains, filters, study.sizes, variants, range(study.repeats))
    for (domain, domain_digest), (chain, chain_digest), size, settings, repeat in grid:
        labels = {"domain": domain.name, "filters": _shown(chain), "size": size, "repeat": repeat}
        labels |= settings.labels
        name = digest(release(), labels, domain_digest, chain_digest, settings.digest)[:16]
        runs[name] = PlannedRun(name, labels, domain, chain, size, settings.values, repeat)
    ((labelled, count),) = Counter(repr(run.labels) for run in runs.values()).most_common(1)
    if count > 1:
        raise ValueError(f"different runs would all be labelled {labelled}; name them apart")
    return list(runs.values())


def _axis(name: str, given: object) -> list[Any]:
    if name in _OF_THE_BATCH:
        raise ValueError(f"{name} is an option of the whole batch, and not a setting of its runs")
    if not (values := _several(given)):
        raise ValueError(f"the setting {name!r} has no values")
    return values


def _domains(study: _Study, folder: Path) -> list[Domain]:
    domains = []
    for given in study.domains:
        if not isinstance(given, Domain | str | os.PathLike):
            raise ValueError(
                f"a domain is a name or a folder, not {given!r}; use `files` for tables"
            )
        if not isinstance(given, Domain) and given not in simlearn_domains.NAMES:
            beside = folder / Path(given).expanduser()
            given = beside if beside.exists() or os.path.exists(given) else given
        domains.append(load_domain(given))
    for number, described in enumerate(study.files):
        described = {k: str(v) if isinstance(v, Path) else v for k, v in described.items()}
        described.setdefault("name", Path(str(described.get("cases"))).stem)
        domains.append(Domain(**read_described(described, folder, f"files[{number}]")))
    if not domains:
        raise ValueError("there is nothing to learn from; give `domains` or `files`")
    names = Counter(domain.name for domain in domains)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"several domains are called {listing(repeated)}; give each its own name")
    return domains


def _settings(given: dict[str, Any], folder: Path) -> _Settings:
    """Seeds are read here, as workers may see no files."""
    values = dict(given)
    if given.get("seeds") is not None:
        paths = (
            folder / seed if isinstance(seed, str | Path) and (folder / seed).is_file() else seed
            for seed in _several(given["seeds"])
        )
        seeds = seeds_of(list(paths)) or ()
        values["seeds"] = [seed for kind in seeds for seed in kind]
    shown = {k: v if isinstance(v, bool | int | float) else _shown(v) for k, v in given.items()}
    text = ", ".join(f"{name}={value}" for name, value in shown.items())
    return _Settings(values, {"settings": text, **shown}, digest_of(values))


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(_shown, value)) or "[]"
    if isinstance(value, Measure | pd.Series | Mapping):
        return f"{type(value).__name__} {digest_of(value)[:6]}"
    if value is None:
        return "none"
    if isinstance(value, str | int | float | os.PathLike | Filter):
        return str(value).replace("attributes=None", "")
    return getattr(value, "__name__", type(value).__name__)
