"""All of a store, as the files that the other commands read."""

import io
import json
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import tomli_w

from simlearn.base.storage import replacing
from simlearn.cases.query_values import Several
from simlearn.service.evidence import Evidence
from simlearn.service.models import model_of, with_cases
from simlearn.service.refusals import Conflict
from simlearn.service.store import Store
from simlearn.service.tables import Version, knowledge_content
from simlearn.tables.reading.notation import CLOCK, DURATION
from simlearn.tables.writing import write_table


def export(store: Store, folder: Path) -> list[str]:
    """Fill a folder that is new or empty, and return the files' names. A server may be running."""
    store.check_format()
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty; name a new folder")
    (folder / "measures").mkdir(parents=True)
    evidence = Evidence(store)
    with store.reading() as tables:
        history = tables.history()
        versions = {entry["measure"]: tables.version(entry["measure"]) for entry in history}
        live = tables.live()
        label = tables.setting("label_column") or _free_name("case", evidence.cases)
        model = tables.setting("model")
    units = evidence.fields.notation.units
    write_table(_with_units(evidence.present, units).rename_axis(label), folder / "cases.csv")
    if len(evidence.queries):
        queries = _with_units(evidence.queries, units).map(_as_cell)
        write_table(queries.rename_axis(_free_name("query", queries)), folder / "queries.csv")
    if evidence.feedback is not None:
        cases = _with_units(evidence.cases, units).rename_axis(label)
        write_table(cases, folder / "cases-with-past.csv")
        write_table(evidence.feedback.to_frame(), folder / "feedback.csv")
    _write_version(versions[live], folder / "measure.json", folder / "knowledge.toml")
    for number, version in versions.items():
        stem = folder / "measures" / str(number)
        _write_version(version, stem.with_suffix(".json"), stem.with_suffix(".toml"))
    _write_text(json.dumps(history, indent=1, ensure_ascii=False), folder / "history.json")
    if model is not None:
        with suppress(Conflict):  # without solved cases there is no model
            with_cases(model_of(model), evidence.present).save(folder / "model.json")
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


def archive(store: Store) -> bytes:
    """The same as a zip file."""
    packed = io.BytesIO()
    with (
        TemporaryDirectory() as scratch,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file,
    ):
        for name in export(store, Path(scratch)):
            file.write(Path(scratch, name), name)
    return packed.getvalue()


def _with_units(table: pd.DataFrame, units: dict[str, str]) -> pd.DataFrame:
    """So that a later query in another unit is still converted."""
    table = table.copy(deep=False)
    for name, column in table.items():
        unit = units.get(str(name))
        if unit and unit != CLOCK and column.dtype.kind in "if":
            table[name] = column.map(partial(_with_unit, unit=unit), na_action="ignore")
    return table


def _with_unit(number: float, unit: str) -> str:
    if unit == "%":
        return f"{100 * number:.15g}%"
    return f"{number} {'s' if unit == DURATION else unit}"


def _as_cell(value: object) -> object:
    return repr(value) if isinstance(value, Several) else value


def _free_name(wanted: str, table: pd.DataFrame) -> str:
    return _free_name(f"{wanted}_id", table) if wanted in table else wanted


def _write_version(version: Version, measure: Path, knowledge: Path) -> None:
    version.measure.save(measure)
    _write_text(tomli_w.dumps(knowledge_content(version.knowledge)), knowledge)


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
