"""The labelled tables that come with scikit-learn, so they need no download."""

from typing import Any

from sklearn import datasets
from sklearn.utils import Bunch


def iris() -> dict[str, Any]:
    return _classes(datasets.load_iris(as_frame=True), "species", "Iris species (R. A. Fisher)")


def wine() -> dict[str, Any]:
    description = "The cultivar of a wine, from its chemistry (M. Forina et al.)"
    return _classes(datasets.load_wine(as_frame=True), "cultivar", description)


def breast_cancer() -> dict[str, Any]:
    description = "Whether a tumour is benign, from its cell nuclei (Wolberg, Street, Mangasarian)"
    return _classes(datasets.load_breast_cancer(as_frame=True), "diagnosis", description)


def diabetes() -> dict[str, Any]:
    table = datasets.load_diabetes(as_frame=True, scaled=False)
    serum = ["cholesterol", "ldl", "hdl", "cholesterol_to_hdl", "log_triglycerides", "glucose"]
    names = {f"s{number}": name for number, name in enumerate(serum, 1)}
    return {
        "description": "How far diabetes progresses in a year (Efron et al.)",
        "cases": table.data.rename(columns={**names, "bp": "blood_pressure"}),
        "target": table.target.rename("progression"),
        "task": "regression",
    }


def _classes(table: Bunch, target: str, description: str) -> dict[str, Any]:
    names = table.data.columns.str.removesuffix(" (cm)").str.replace(r"\W", "_", regex=True)
    return {
        "description": description,
        "cases": table.data.set_axis(names, axis="columns"),
        "target": table.target.map(dict(enumerate(table.target_names.tolist()))).rename(target),
        "task": "classification",
    }
