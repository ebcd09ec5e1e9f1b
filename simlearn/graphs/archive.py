"""The reasoner's file: a NumPy archive of plain arrays, one of which holds a JSON header."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.errors import blaming, check_not_newer
from simlearn.base.storage import PathLike, replacing
from simlearn.graphs.evidence import N_COLUMNS, N_QUERY_COLUMNS
from simlearn.graphs.graph import Graph
from simlearn.graphs.retrieval import ATTRIBUTES
from simlearn.graphs.scorer import Scorer, shapes
from simlearn.measure.measure import Measure

FORMAT, VERSION = "simlearn path reasoner", 1


class Saved(NamedTuple):
    parameters: dict[str, Any]
    seed: int
    graph: Graph
    measure: Measure | None
    scorer: Scorer | None


def write_archive(saved: Saved, path: PathLike) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "parameters": saved.parameters,
        "seed": saved.seed,
        "entities": saved.graph.entities.tolist(),
        "relations": saved.graph.relations.tolist(),
        "measure": saved.measure and saved.measure.to_dict(),
        "scorer": saved.scorer is not None,
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header, default=int).encode(), np.uint8),
        "facts": saved.graph.facts,
        **(saved.scorer.weights if saved.scorer else {}),
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def is_archive(path: PathLike) -> bool:
    """Whether a file is laid out like a saved reasoner, even if it is cut short."""
    with open(path, "rb") as file:
        start = file.read(40)
    return start.startswith(b"PK") and start.endswith(b"header.npy")


def read_archive(path: PathLike) -> Saved:
    if not is_archive(path):
        raise ValueError(f"cannot load {path}: it is not a saved PathReasoner")
    try:
        with (
            blaming(f"cannot load {path}"),
            open(path, "rb") as file,
            np.load(file, allow_pickle=False) as arrays,
        ):
            return _unpack(arrays)
    except (
        zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, RuntimeError,
    ) as error:  # fmt: skip
        raise ValueError(f"cannot load {path}: it is damaged ({error})") from None


def _unpack(arrays: Mapping[str, np.ndarray]) -> Saved:
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise ValueError("it is not a saved PathReasoner")
    check_not_newer(int(header["version"]), VERSION)
    entities, relations = (pd.Index(header[key], dtype=str) for key in ("entities", "relations"))
    facts = arrays["facts"]
    # Compiled code trusts these numbers, so they are checked here.
    if not (
        entities.is_unique
        and relations.is_unique
        and facts.dtype == np.int32
        and facts.shape[1:] == (3,)
        and ((facts >= 0) & (facts < [len(entities), len(relations), len(entities)])).all()
    ):
        raise ValueError("its facts are damaged")
    scorer = None
    if header["scorer"]:
        expected = shapes(N_COLUMNS, N_QUERY_COLUMNS, max(len(arrays["step"]) - 1, 0))
        scorer = Scorer({name: arrays[name] for name in expected})
        for name, weights in scorer.weights.items():
            if weights.shape != expected[name] or not np.isfinite(weights).all():
                raise ValueError(f"the scorer's weights {name!r} are damaged")
    measure = header["measure"] and Measure.from_dict(header["measure"])
    if measure and list(measure.kinds) != list(ATTRIBUTES):
        raise ValueError("its measure is not one of entities")
    graph = Graph(entities, relations, facts)
    return Saved(dict(header["parameters"]), int(header["seed"]), graph, measure, scorer)
