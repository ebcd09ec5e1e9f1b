"""Refusing, before any work, a result that could not be written or would replace an input."""

import os
from collections.abc import Sequence
from pathlib import Path

_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".arff", ".toml", ".prj")


def check_output(out: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if out is None:
        return
    target = Path(out).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {out}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {out}: it is not a regular file")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise ValueError(f"cannot write {out}: the folder {target.parent} is read-only")
    for source in map(Path, filter(None, inputs)):
        exist = source.exists() and target.exists()
        if source.samefile(target) if exist else source.resolve() == target:
            raise ValueError(f"writing {out} would overwrite {source}; choose another name")


def check_measure_outputs(
    out: Path, checkpoint: Path | None, sources: Sequence[Path | None]
) -> None:
    """`check_output`, for a measure that is to be learned and for its checkpoint."""
    check_output(out, *sources)
    check_output(checkpoint, out, *sources)
    if out.suffix.lower() in _TABLE_ENDINGS:
        raise ValueError(
            f"a measure is saved as JSON; name it {out.with_suffix('.json')}, not {out}"
        )


def front_file(folder: Path, n_attributes: int | str) -> Path:
    return folder / f"{n_attributes}-attributes.json"


def check_front_folder(folder: Path, others: Sequence[Path | None]) -> None:
    """`check_output`, for the files of a front, whose sizes are not known yet."""
    pattern = front_file(folder, "*")
    check_output(front_file(folder, 1) if folder.exists() else folder, *others)
    for other in map(Path, filter(None, others)):
        if other.resolve().parent == folder.resolve() and other.match(pattern.name):
            raise ValueError(f"the front could overwrite {other}; choose another folder")


def domain_files(domain: str | None) -> list[Path]:
    """The files that a domain's folder describes itself with."""
    if domain is None or not (folder := Path(domain)).is_dir():
        return []
    described = b"".join(path.read_bytes() for path in folder.glob("*.toml"))
    return [path for path in folder.rglob("*") if path.name.encode() in described]
