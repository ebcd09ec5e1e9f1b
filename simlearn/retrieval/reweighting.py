"""Factors on a measure's weights, for one call."""

from collections.abc import Mapping
from numbers import Real
from sys import float_info
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Attribute
from simlearn.structure.formula import Formula

Weights: TypeAlias = Mapping[Any, float] | pd.Series


def factors_of(formula: Formula, weights: Weights | None) -> np.ndarray | None:
    """One for each attribute. A column's factor applies to all of its attributes, merits too."""
    if weights is None:
        return None
    if not isinstance(weights, Mapping | pd.Series):
        raise ValueError(f"weights must be factors by column, like {{'days': 0}}, not {weights!r}")
    schema = formula.schema
    factors = np.ones(len(schema))
    for name, factor in weights.items():
        if not isinstance(factor, Real) or not 0 <= factor <= float_info.max**0.25:  # type: ignore[operator]
            raise ValueError(
                f"weights: {name!r} needs a finite factor of 0 or more, not {factor!r}"
            )
        members = [a for a, one in enumerate(schema.attributes) if _takes(one, name, factor)]
        try:
            factors[members or schema.position(name)] *= float(factor)
        except ValueError as error:
            raise ValueError(f"weights: {error}") from None
    if not (factors * formula.genes[: len(schema)]).any():
        raise ValueError("weights: these factors leave no attribute with any weight")
    return factors


def _takes(attribute: Attribute, column: object, factor: Real) -> bool:
    """A factor of 0 also reaches what reads the column among others, or it would still count."""
    return attribute.column == column or (factor == 0 and column in attribute.case_columns)


def reweighted(formula: Formula, weights: Weights | None) -> Formula:
    """The formula that these factors make."""
    if (factors := factors_of(formula, weights)) is None:
        return formula
    genes = formula.genes.copy()
    genes[: len(factors)] *= factors
    return Formula(formula.schema, genes, formula.structure)
