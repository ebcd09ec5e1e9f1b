import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simlearn.studies.summary import summarise


def runs(errors, defaults, **condition):
    measured = {"test_error": errors, "train_error": errors, "repeat": range(len(errors))}
    measured |= {"default_test_error": defaults, "default_train_error": defaults}
    return pd.DataFrame({"filters": "m", "size": 10, **condition, **measured})


def test_the_interval_is_scipys():
    errors = [0.21, 0.25, 0.19, 0.3]
    row = summarise(runs(errors, 0.4), confidence=0.9).iloc[0]
    expected = stats.ttest_1samp(errors, 0).confidence_interval(0.9)
    assert (row["test_error_low"], row["test_error_high"]) == pytest.approx(tuple(expected))


def test_the_ratios_interval_covers_the_truth_as_often_as_it_says():
    rng = np.random.default_rng(0)
    hardness = rng.uniform(0.1, 0.5, (300, 8))
    errors = 0.7 * hardness + rng.normal(0, 0.02, hardness.shape)
    table = summarise(pd.concat(runs(errors[i], hardness[i], size=i) for i in range(300)))
    assert 0.91 < ((table["ratio_low"] < 0.7) & (table["ratio_high"] > 0.7)).mean() < 0.98
    # Pairing takes out what the splits have in common.
    assert (table["ratio_high"] - table["ratio_low"]).mean() < 0.15


def test_filters_are_compared_on_the_repeats_that_both_finished():
    plain = runs([0.2, np.nan, 0.4], 1, filters="none")
    table = summarise(pd.concat([plain, runs([0.1, 0.9, 0.2], 1)[::-1]]), against="none")
    assert table["repeats"].tolist() == [2, 3]
    assert table[["ratio_low", "ratio", "ratio_high"]].iloc[1].tolist() == pytest.approx([0.5] * 3)


def test_what_is_undefined_is_nan():
    row = summarise(runs([0.1], 0.0)).iloc[0]
    assert row[["test_error_low", "test_error_high", "ratio"]].isna().all()


def test_runs_of_different_conditions_are_never_averaged_together():
    mixed = pd.concat([runs([0.1, 0.2], 1, noise=0), runs([0.5, 0.6], 1, noise=1)])
    with pytest.raises(ValueError, match="give more in `by`"):
        summarise(mixed)
    assert summarise(mixed, ["noise"])["test_error"].tolist() == pytest.approx([0.15, 0.55])
