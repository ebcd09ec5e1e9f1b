"""A saved measure in the form that another system reads."""

from pathlib import Path
from typing import Any

from simlearn.base.storage import replacing
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import load_cases
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading
from simlearn.workflows.destinations import check_output

_FORMS = {
    ".prj": "a myCBR project",
    ".py": "a module for cbrkit",
    ".xlsx": "a workbook",
    ".sql": "an SQL expression",
    ".json": "a measure file",
}


def export(
    measure_path: Path,
    cases_path: Path | None,
    out: Path,
    reading: Reading,
    notices: Notices,
    dialect: str | None = None,
    **importing: Any,
) -> None:
    """Write the form that the ending of `out` names. `importing` is for `Measure.from_mycbr`."""
    if (ending := out.suffix.lower()) not in _FORMS:
        forms = ", ".join(f"{known} ({form})" for known, form in _FORMS.items())
        raise ValueError(f"the name of --out must end in one of {forms}")
    if (ending == ".prj") != (cases_path is not None):
        need = "holds no" if cases_path else "needs"
        raise ValueError(f"{_FORMS[ending]} {need} CASES")
    if ending == ".py" and out.stem in ("cbrkit", "simlearn"):
        raise ValueError(f"{out.name} would hide the package {out.stem}; choose another name")
    if dialect and ending != ".sql":
        raise ValueError("--dialect is for writing a .sql file")
    check_output(out, measure_path, cases_path)

    measure = _load(measure_path, {name: value for name, value in importing.items() if value})
    if cases_path is not None:
        known = KnownColumns.of_measure(measure)
        measure.to_mycbr(out, load_cases(cases_path, reading, known, notices))
    elif ending == ".py":
        from simlearn.exchange.cbrkit import write_module

        write_module(measure, out)
    elif ending == ".xlsx":
        from simlearn.exchange.workbook import write_workbook

        write_workbook(measure, out)
    elif ending == ".sql":
        expression = measure.to_sql(dialect=dialect or "duckdb")
        with replacing(out) as scratch:
            scratch.write_bytes(f"{expression}\n".encode())
    else:
        measure.save(out)
    notices.add(f"Wrote {_FORMS[ending]} to {out}")


def _load(path: Path, importing: dict[str, Any]) -> Measure:
    if not importing:
        return Measure.load(path)
    if path.suffix.lower() != ".prj":
        option = next(iter(importing)).replace("_", "-")
        raise ValueError(f"--{option} is for reading a myCBR project")
    return Measure.from_mycbr(path, **importing)
