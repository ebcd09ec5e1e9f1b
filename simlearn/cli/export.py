"""`simlearn export`: a measure in the form that another system reads."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli.options import INPUT, OUTPUT, reading_options
from simlearn.cli.outputs import check_output, tell

if TYPE_CHECKING:
    from simlearn.measure.measure import Measure

_FORMS = {
    ".prj": "a myCBR project",
    ".py": "a module for cbrkit",
    ".xlsx": "a workbook",
    ".json": "a measure file",
}


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="[CASES]", type=INPUT, required=False)
@click.option("--out", "-o", type=OUTPUT, required=True, help="A .prj, .py, .xlsx or .json file.")
@click.option("--concept", metavar="NAME", help="From myCBR: the concept, if there are several.")
@click.option("--amalgamation", metavar="NAME", help="From myCBR: a function, if not the active.")
@click.option("--ignore", metavar="ATTRIBUTE", multiple=True, help="From myCBR: leave this out.")
@click.option("--squared", is_flag=True, help="From myCBR: the square of a EUCLIDEAN function.")
@reading_options
def export(
    measure_path: Path, cases_path: Path | None, out: Path, reading: Any, **importing: Any
) -> None:
    """Write a measure for myCBR, cbrkit or a spreadsheet.

    The ending of --out gives the form. MEASURE is a measure file or a myCBR project. Only a myCBR
    project needs CASES.

    \b
    simlearn export measure.json pcs.csv --out pcs.prj    a myCBR project
    simlearn export measure.json --out pc_measure.py      a module for cbrkit
    simlearn export measure.json --out measure.xlsx       weights, curves and tables
    simlearn export theirs.prj --out measure.json         from myCBR
    """
    if (ending := out.suffix.lower()) not in _FORMS:
        forms = ", ".join(f"{known} ({form})" for known, form in _FORMS.items())
        raise click.UsageError(f"the name of --out must end in one of {forms}")
    if (ending == ".prj") != (cases_path is not None):
        need = "holds no" if cases_path else "needs"
        raise click.UsageError(f"{_FORMS[ending]} {need} CASES")
    if ending == ".py" and out.stem in ("cbrkit", "simlearn"):
        raise click.UsageError(f"{out.name} would hide the package {out.stem}; choose another name")
    check_output(out, measure_path, cases_path)

    from simlearn.cli import inputs

    measure = _load(measure_path, {name: value for name, value in importing.items() if value})
    if cases_path is not None:
        measure.to_mycbr(out, inputs.load_cases(cases_path, reading, measure.kinds))
    elif ending == ".py":
        from simlearn.exchange.cbrkit import write_module

        write_module(measure, out)
    elif ending == ".xlsx":
        from simlearn.exchange.workbook import write_workbook

        write_workbook(measure, out)
    else:
        measure.save(out)
    tell(f"Wrote {_FORMS[ending]} to {out}")


def _load(path: Path, importing: dict[str, Any]) -> "Measure":
    from simlearn.measure.measure import Measure

    if not importing:
        return Measure.load(path)
    if path.suffix.lower() != ".prj":
        raise click.UsageError(f"--{next(iter(importing))} is for reading a myCBR project")
    return Measure.from_mycbr(path, **importing)
