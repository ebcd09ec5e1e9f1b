"""Learn readable similarity measures for case-based reasoning."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `simlearn --help` never waits for numba or scikit-learn.
_HOMES = {
    "AnyOf": "simlearn.cases.query_values",
    "Between": "simlearn.cases.query_values",
    "CaseClassifier": "simlearn.learning.estimators",
    "CaseIndex": "simlearn.retrieval.index",
    "CaseRegressor": "simlearn.learning.estimators",
    "Domain": "simlearn.studies.domain",
    "Feedback": "simlearn.feedback.feedback",
    "ImportanceGrid": "simlearn_filters",
    "Knowledge": "simlearn_filters",
    "Measure": "simlearn.measure.measure",
    "MeasureLearner": "simlearn.learning.learner",
    "Monotony": "simlearn_filters",
    "Reflexivity": "simlearn_filters",
    "Study": "simlearn.studies.overfitting",
    "Symmetry": "simlearn_filters",
    "compare_filters": "simlearn.studies.overfitting",
    "forest_measure": "simlearn.labels.forest",
    "forest_weights": "simlearn.labels.forest",
    "load_domain": "simlearn.studies.domain",
    "read_batch": "simlearn.studies.batch",
    "read_cases": "simlearn.tables.reading",
    "read_feedback": "simlearn.feedback.files",
    "read_knowledge": "simlearn.exchange.knowledge",
    "read_run": "simlearn.studies.batch",
    "run_batch": "simlearn.studies.batch",
    "study_filters": "simlearn.studies.overfitting",
    "write_feedback": "simlearn.feedback.files",
    "write_report": "simlearn.report.page",
    "write_table": "simlearn.tables.writing",
    "write_workbook": "simlearn.exchange.workbook",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simlearn' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
