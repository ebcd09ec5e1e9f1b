"""What the store holds, and the SQL that reads and writes it."""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import pandas as pd
from pydantic_core import from_json

from simlearn.measure.measure import Measure
from simlearn.service.fields import Field, Fields
from simlearn.service.refusals import NotFound
from simlearn.service.values import Label, Values, canonical
from simlearn.tables.reading.notation import Notation
from simlearn_filters import Knowledge

REMOVED_ARE_KEPT = timedelta(days=7)  # as feedback on a sale may come after the case has left
_EXAMPLES = 200

# A label's column has no type, so that 7 and '007' both stay as they are.
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE cases (place INTEGER PRIMARY KEY, label UNIQUE NOT NULL, body TEXT NOT NULL);
CREATE TABLE removed (label PRIMARY KEY, body TEXT NOT NULL, at TEXT NOT NULL);
CREATE INDEX removed_by_time ON removed (at);
CREATE TABLE judged (id INTEGER PRIMARY KEY, label, body TEXT NOT NULL, UNIQUE (label, body));
CREATE TABLE queries (id INTEGER PRIMARY KEY, body TEXT UNIQUE NOT NULL);
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY, receipt TEXT UNIQUE NOT NULL, at TEXT NOT NULL, judge TEXT,
    query INTEGER NOT NULL REFERENCES queries, form TEXT NOT NULL, weight REAL NOT NULL,
    verdicts TEXT NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX feedback_by_judge ON feedback (withdrawn, judge);
CREATE TABLE measures (
    number INTEGER PRIMARY KEY, at TEXT NOT NULL, origin TEXT NOT NULL, parent INTEGER,
    report TEXT NOT NULL, measure TEXT NOT NULL, knowledge TEXT NOT NULL, seen TEXT NOT NULL
);
CREATE TABLE live (turn INTEGER PRIMARY KEY, at TEXT NOT NULL, measure INTEGER NOT NULL);
"""

Form = Literal["order", "match", "rejection"]
Origin = Literal["given", "stated", "learned", "corrected"]


class Verdict(NamedTuple):
    """On one case, with the values that it had then."""

    label: Label
    values: Values
    utility: float
    position: int | None = None


class Judgement(NamedTuple):
    """One list of feedback."""

    query: Values
    form: Form
    verdicts: list[Verdict]
    judge: str | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class Version:
    """A measure, and where it comes from.

    Parameters
    ----------
    knowledge : Knowledge
        What learning obeys while this measure is live.
    seen : set of int
        The queries whose feedback it may have learned from, itself or through a seed.
    parent : int, optional
        The measure that was live when this one was made.
    report : dict
        How it compares with its parent.
    """

    measure: Measure
    knowledge: Knowledge
    origin: Origin
    seen: frozenset[int] = frozenset()
    parent: int | None = None
    report: dict[str, Any] = field(default_factory=dict)


class Tables:
    """The store within one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self._run_each = connection.executemany

    def format(self) -> tuple[int, int]:
        return self._one("PRAGMA application_id"), self._one("PRAGMA user_version")

    def setting(self, name: str) -> Any:
        return json.loads(self._one("SELECT value FROM settings WHERE name = ?", name) or "null")

    def put_settings(self, **settings: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        self._run_each("INSERT INTO settings VALUES (?, ?)", rows)

    def fields(self) -> Fields:
        fields = [Field(**field) for field in self.setting("fields")]
        examples = list(self.cases(_EXAMPLES).values())
        return Fields(fields, Notation(**self.setting("notation")), examples)

    def cases(self, most: int = -1, skip: int = 0) -> dict[Label, Values]:
        """In the order of ties."""
        return _parsed(self.case_texts(most, skip))

    def case_texts(self, most: int = -1, skip: int = 0) -> list[tuple[Label, str]]:
        """For a caller who parses them after the transaction."""
        sql = "SELECT label, body FROM cases ORDER BY place LIMIT ? OFFSET ?"
        return self._run(sql, (most, skip)).fetchall()

    def some_cases(self, most: int) -> dict[Label, Values]:
        places = "SELECT place FROM cases ORDER BY random() LIMIT ?"
        return _parsed(
            self._run(f"SELECT label, body FROM cases WHERE place IN ({places})", [most])
        )

    def case(self, label: Label, *, or_removed: bool = False) -> Values | None:
        body = self._one("SELECT body FROM cases WHERE label = ?", label)
        if body is None and or_removed:
            body = self._one("SELECT body FROM removed WHERE label = ?", label)
        return body and json.loads(body)

    def put_cases(self, cases: Mapping[Label, Values]) -> None:
        self._run_each(
            "INSERT INTO cases (label, body) VALUES (?, ?) "
            "ON CONFLICT (label) DO UPDATE SET body = excluded.body",
            [(label, canonical(values)) for label, values in cases.items()],
        )

    def remove_case(self, label: Label) -> None:
        self._run("DELETE FROM removed WHERE at < ?", [_now(-REMOVED_ARE_KEPT)])
        kept = "SELECT label, body, ? FROM cases WHERE label = ?"
        self._run(f"INSERT OR REPLACE INTO removed {kept}", (_now(), label))
        self._run("DELETE FROM cases WHERE label = ?", [label])

    def query_id(self, query: Values) -> int:
        body = canonical(query)
        self._run("INSERT OR IGNORE INTO queries (body) VALUES (?)", [body])
        return int(self._one("SELECT id FROM queries WHERE body = ?", body))

    def queries(self) -> dict[Label, Values]:
        """By id: those that the store began with, and those of all the feedback."""
        return _parsed(self._run("SELECT id, body FROM queries ORDER BY id"))

    def some_queries(self, most: int) -> dict[Label, Values]:
        """To ask about, those without feedback if there are any. Empty if the cases are to ask."""
        if not self.setting("has_queries"):
            return {}
        unanswered = "WHERE id NOT IN (SELECT query FROM feedback WHERE withdrawn = 0)"
        sql = "SELECT id, body FROM queries {} ORDER BY random() LIMIT ?"
        fresh = _parsed(self._run(sql.format(unanswered), [most]))
        return fresh or _parsed(self._run(sql.format(""), [most]))

    def add_feedback(self, judgements: Sequence[Judgement]) -> list[str]:
        """Returns a receipt for each, with which it can be withdrawn."""
        receipts = [secrets.token_hex(12) for _ in judgements]
        for receipt, (query, form, verdicts, judge, weight) in zip(
            receipts, judgements, strict=True
        ):
            rows = [[self._judged_id(v.label, v.values), v.utility, v.position] for v in verdicts]
            self._run(
                "INSERT INTO feedback (receipt, at, judge, query, form, weight, verdicts) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (receipt, _now(), judge, self.query_id(query), form, weight, json.dumps(rows)),
            )
        return receipts

    def withdraw(self, receipt: str) -> None:
        """The row stays, as a measure may have learned from it."""
        if not self._run("UPDATE feedback SET withdrawn = 1 WHERE receipt = ?", [receipt]).rowcount:
            raise NotFound("no feedback has this receipt", "receipt")

    def feedback(self) -> pd.DataFrame:
        """A row for each list. `verdicts` is JSON: `[id in judged, utility, position]` for each."""
        names = ["id", "query", "form", "judge", "weight", "withdrawn", "verdicts"]
        rows = self._run(f"SELECT {', '.join(names)} FROM feedback ORDER BY id").fetchall()
        return pd.DataFrame(rows, columns=names)

    def judged(self) -> list[tuple[int, Label, str, bool]]:
        """Each judged case's id, label and body, and whether the case base still has just that."""
        return self._run(
            "SELECT id, label, judged.body, judged.body IS cases.body "
            "FROM judged LEFT JOIN cases USING (label)"
        ).fetchall()

    def count_feedback(self, judge: str | None = None) -> int:
        sql = "SELECT count(*) FROM feedback WHERE withdrawn = 0"
        return int(self._one(sql) if judge is None else self._one(f"{sql} AND judge = ?", judge))

    def add_version(self, version: Version) -> int:
        cursor = self._run(
            "INSERT INTO measures (at, origin, parent, report, measure, knowledge, seen) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                _now(),
                version.origin,
                version.parent,
                json.dumps(version.report),
                json.dumps(version.measure.to_dict()),
                json.dumps(knowledge_content(version.knowledge)),
                json.dumps(sorted(version.seen)),
            ),
        )
        return int(cursor.lastrowid or 0)

    def version(self, number: int) -> Version:
        sql = (
            "SELECT origin, parent, report, measure, knowledge, seen FROM measures WHERE number = ?"
        )
        if (row := self._run(sql, [number]).fetchone()) is None:
            raise NotFound(f"there is no measure {number}", "measure")
        origin, parent, *texts = row
        report, measure, knowledge, seen = map(json.loads, texts)
        return Version(
            Measure.from_dict(measure),
            Knowledge.of(knowledge),
            origin,
            frozenset(seen),
            parent,
            report,
        )

    def history(self) -> list[dict[str, Any]]:
        """Every measure, the newest first."""
        rows = self._run(
            "SELECT number, at, origin, parent, report, "
            "(SELECT max(live.at) FROM live WHERE live.measure = number) "
            "FROM measures ORDER BY number DESC"
        )
        return [
            {"measure": number, "made": at, "origin": origin, "parent": parent, "went_live": live}
            | json.loads(report)
            for number, at, origin, parent, report, live in rows
        ]

    def live(self) -> int:
        return int(self._one("SELECT measure FROM live ORDER BY turn DESC"))

    def put_live(self, number: int) -> None:
        self._run("INSERT INTO live (at, measure) VALUES (?, ?)", (_now(), number))

    def _judged_id(self, label: Label, values: Values) -> int:
        key = label, canonical(values)
        self._run("INSERT OR IGNORE INTO judged (label, body) VALUES (?, ?)", key)
        return int(self._one("SELECT id FROM judged WHERE label = ? AND body = ?", *key))

    def _one(self, sql: str, *parameters: Any) -> Any:
        row = self._run(sql, parameters).fetchone()
        return row and row[0]


def case_table(fields: Fields, texts: Sequence[tuple[Label, str]]) -> pd.DataFrame:
    """From the labels and the bodies of stored cases."""
    return fields.cases([label for label, _ in texts], [from_json(body) for _, body in texts])


def knowledge_content(knowledge: Knowledge) -> dict[str, Any]:
    """With the keys of a knowledge file."""
    return knowledge.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _parsed(rows: Iterable[tuple[Label, str]]) -> dict[Label, Values]:
    return {label: from_json(body) for label, body in rows}


def _now(offset: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) + offset).isoformat(timespec="seconds")
