"""Places on the Earth, compared by the great-circle distance."""

import re
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from simlearn.cases.kinds.attribute import Column
from simlearn.cases.kinds.ruler import Ruler
from simlearn.cases.kinds.scales import Number
from simlearn.cases.kinds.vectors import Spatial

EARTH_RADIUS = 6371.0088  # the mean one, in kilometres
MOST_DEGREES = {"latitude": 90, "longitude": 360}

_DEGREES = r"([-+]?\d{1,3}(?:[.,]\d+)?(?:e-\d+)?)"
_PAIR = re.compile(rf"(?:POINT ?)?[\[(]? ?{_DEGREES}(?: ?[,;|] ?| ){_DEGREES} ?[\])]?", re.I)
_LATITUDE_FIRST = re.compile(r"lat(itude)?[\W_]*l(on|ng)", re.I)


class Place(Spatial):
    """A pair's position is its distance in kilometres, on a sphere.

    A cell holds both coordinates, of which `first` names the first. With `longitude`, that column
    holds the longitude and the attribute's own the latitude; half a place counts as missing.
    """

    kind = "place"
    axis = "distance, km"

    first: Literal["longitude", "latitude"] = "longitude"
    longitude: str | int | None = None

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        place = cls(name=name, points=(0, 1), **options)
        if "first" not in options:
            seconds = place._matrix(values.map(as_pair), 2).astype(float)[:, 1]
            says_so = _LATITUDE_FIRST.search(str(name)) or (np.abs(seconds) > 90).any()
            place = place.model_copy(update={"first": "latitude" if says_so else "longitude"})
        return place._spanning(place.encode(values))

    @classmethod
    def from_columns(cls, cases: pd.DataFrame, latitude: str | int, longitude: str | int) -> Self:
        place = cls(name=latitude, points=(0, 1), first="latitude", longitude=longitude)
        return place._spanning(place.encode_cases(cases))

    @property
    def ruler(self) -> Ruler:
        return Ruler("distance on the globe", "distance", above="{} away", units=(("km", 1.0),))

    @property
    def bounded(self) -> bool:
        return False

    @property
    def case_columns(self) -> tuple[str | int, ...]:
        return (self.column,) if self.longitude is None else (self.column, self.longitude)

    def encode(self, values: pd.Series) -> Column:
        pairs = self._matrix(values.map(as_pair), 2).astype(float)
        latitudes, longitudes = pairs.T if self.first == "latitude" else pairs.T[::-1]
        for which, degrees in (("latitude", latitudes), ("longitude", longitudes)):
            wrong = np.abs(degrees) > MOST_DEGREES[which]
            self._refuse(values, wrong, f"has no possible {which}; the {self.first} comes first")
        return _on_the_sphere(latitudes, longitudes)

    def encode_cases(self, cases: pd.DataFrame) -> Column:
        if self.longitude is None:
            return super().encode_cases(cases)
        latitudes = _degrees(cases, self.column, "latitude")
        return _on_the_sphere(latitudes, _degrees(cases, self.longitude, "longitude"))

    def encode_queries(self, queries: pd.DataFrame) -> Column:
        return self.encode_cases(queries.reindex(columns=list(self.case_columns)))

    def _position(self, squared_distances: np.ndarray) -> np.ndarray:
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(np.sqrt(squared_distances) / 2, 1))


def as_pair(cell: Any) -> Any:
    """The two numbers in text such as `13.4, 52.5` or `POINT (13.4 52.5)`; else the cell itself."""
    if not isinstance(cell, str):
        return cell
    if found := _PAIR.fullmatch(" ".join(cell.split())):
        return [float(number.replace(",", ".")) for number in found.groups()]
    return cell if cell.strip() else None


def _degrees(table: pd.DataFrame, column: str | int, which: str) -> np.ndarray:
    number = Number(name=column, points=(0, 1))
    degrees = number.encode(table[column]).values
    number._refuse(table[column], np.abs(degrees) > MOST_DEGREES[which], f"is no {which}")
    return degrees


def _on_the_sphere(latitudes: np.ndarray, longitudes: np.ndarray) -> Column:
    """Unit vectors. Equal places share a row, so that retrieval compares them once."""
    rows, distinct = pd.factorize(latitudes + 1j * longitudes)
    north = np.radians(distinct.real)
    east = np.radians(distinct.imag)
    points = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    # The last row is what a gap reads.
    return Column.of_rows(rows, np.vstack([np.column_stack(points), np.zeros(3)]))
