import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from simlearn import Feedback, Measure, MeasureLearner, write_report
from simlearn.cli import main
from simlearn.learning.review import review_of

COLUMNS = ["size", "price", "colour"]
CASES = pd.DataFrame(np.random.default_rng(0).random((150, 3)), columns=COLUMNS).rename(
    "c{}".format
)
QUERIES = pd.DataFrame(np.random.default_rng(1).random((400, 3)), columns=COLUMNS)
APART = np.abs(QUERIES.to_numpy()[:, None] - CASES.to_numpy())
UTILITY = -APART @ [0.75, 0.25, 0]
TEACHER = Measure.default(CASES).with_weights({"size": 0.75, "price": 0.25, "colour": 0})
OLD_ENGINE = Measure.default(CASES).with_weights({"colour": 1})
ORDERS = {"random": None, "colour": -APART[..., 2], "utility": UTILITY}


def shown_lists(n_lists, length, rng, order=None):
    """The rows of lists in the order shown, with the teacher's utilities."""
    asking = rng.integers(len(QUERIES), size=(n_lists, 1))
    shown = rng.random((n_lists, len(CASES))).argsort(axis=1)[:, :length]
    if order is not None:
        shown = np.take_along_axis(shown, np.argsort(-order[asking, shown]), axis=1)
    return pd.DataFrame(
        {
            "query": asking.repeat(length),
            "list": np.arange(n_lists).repeat(length),
            "case": CASES.index[shown.ravel()],
            "utility": UTILITY[asking, shown].ravel(),
        }
    )


def panel(judges, n_lists=90, length=8):
    """`judges` maps each name to the noise in their utilities."""
    rng = np.random.default_rng(2)
    rows = shown_lists(n_lists, length, rng)
    rows["judge"] = np.array(list(judges), object)[rows["list"] % len(judges)]
    rows["utility"] += rows["judge"].map(judges).astype(float) * rng.normal(size=len(rows))
    return rows


def click_log(order, n_lists=900, cascade=False, seed=3):
    rng = np.random.default_rng(seed)
    rows = shown_lists(n_lists, 8, rng, order)
    rows["position"] = rows.groupby("list").cumcount() + 1
    attraction = np.exp(5 * rows.pop("utility"))
    rows["chosen"] = rng.random(len(rows)) < attraction / (1 if cascade else rows["position"])
    if cascade:
        rows["chosen"] &= rows.groupby("list")["chosen"].cumsum() == 1
    return rows


def feedback_of(rows):
    return (Feedback.from_choices if "chosen" in rows else Feedback.from_utilities)(rows)


def fitted(rows, **settings):
    learner = MeasureLearner(**{"structure": "sum", "n_jobs": 1, "random_state": 0} | settings)
    return learner.fit(CASES, feedback_of(rows), QUERIES)


def wrong_pairs(measure, rows=None):
    rows = shown_lists(200, 8, np.random.default_rng(9)) if rows is None else rows
    return measure.evaluate(CASES, feedback_of(rows), QUERIES)["wrong_pairs"]


def reviewed(rows, measure=TEACHER):
    return review_of(measure, CASES, feedback_of(rows), QUERIES)


@pytest.mark.parametrize("named", [True, False])
def test_random_judges_do_not_drag_the_measure(named):
    rows = panel({"ann": 0, "bo": 0, "cy": 99})
    careful = fitted(rows[rows["judge"] != "cy"])
    learner = fitted(rows if named else rows.drop(columns="judge"))
    assert wrong_pairs(learner.measure_) < wrong_pairs(careful.measure_) + 0.01
    assert np.mean(learner.lists_.index[:30] % 3 == 2) > 0.9
    assert learner.judges_.index[learner.judges_["careless"] > 0.5].tolist() == ["cy"] * named
    assert careful.lists_["careless"].max() < 0.5


def test_judges_come_in_the_order_of_their_consistency():
    judges = reviewed(panel({"sharp": 0.01, "vague": 0.15, "fair": 0.05})).judges
    assert judges.index.tolist() == ["vague", "fair", "sharp"]
    assert judges["consistency"].is_monotonic_increasing
    assert judges["lists"].tolist() == [30] * 3
    assert judges["careless"].max() < 0.2


def test_thousands_of_judges_are_told_apart():
    noise = {judge: 0.02 if judge % 3 else 99 for judge in range(1500)}
    judges = reviewed(panel(noise, n_lists=3000, length=5)).judges
    assert np.mean((judges["careless"] > 0.5) == (judges.index % 3 == 0)) > 0.95


def test_a_slip_is_found_under_its_own_number():
    rows = panel({"ann": 0.02, None: 0.02})
    rows.loc[rows["list"] == 3, "utility"] = 0  # a list that says nothing still has a number
    rows.loc[rows["list"] == 41, "utility"] *= -1
    doubtful = reviewed(rows).doubtful
    assert doubtful.index.tolist() == [41]
    assert doubtful.loc[41, "query"] == rows["query"][rows["list"] == 41].iloc[0]
    assert pd.isna(doubtful.loc[41, "judge"])


def test_a_judge_who_ranks_backwards_is_named():
    rows = panel({"ann": 0.02, "bo": 0.02, "cy": 0.02})
    rows.loc[rows["judge"] == "bo", "utility"] *= -1
    with pytest.warns(UserWarning, match="judge 'bo' run against the measure"):
        assert wrong_pairs(fitted(rows).measure_) < 0.04


def test_feedback_that_is_all_backwards_is_pointed_out():
    rows = panel({"ann": 0}).assign(utility=lambda rows: -rows["utility"])
    with pytest.warns(UserWarning, match="reversed"):
        fitted(rows)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cascade", [False, True])
def test_the_old_engines_order_is_kept_out_of_the_measure(cascade):
    log = click_log(ORDERS["colour"], 2000, cascade)
    fair = wrong_pairs(fitted(click_log(None, 2000, cascade)).measure_)
    assert wrong_pairs(fitted(log).measure_) < fair + 0.03
    blind = fitted(log[:4000].drop(columns="position"))
    assert wrong_pairs(blind.measure_) > fair + 0.08


def test_selection_by_errors_makes_up_for_positions_too():
    log = click_log(ORDERS["colour"])
    learner, blind = (
        fitted(rows, refine=False, generations=40) for rows in (log, log.drop(columns="position"))
    )
    assert learner.measure_.weights["colour"] < blind.measure_.weights["colour"] / 2


def test_errors_on_clicks_do_not_flatter_the_old_engine():
    log, fair = click_log(ORDERS["colour"], 4000), click_log(None, 4000)
    assert wrong_pairs(OLD_ENGINE, log.drop(columns="position")) < 0.35
    assert wrong_pairs(OLD_ENGINE, log) == pytest.approx(0.5, abs=0.03)
    assert wrong_pairs(TEACHER, log) == pytest.approx(wrong_pairs(TEACHER, fair), abs=0.03)


def test_the_errors_of_a_front_make_up_for_positions():
    log = click_log(ORDERS["colour"], 500)
    front = fitted(log, front=True, generations=6).front_
    gaps = []
    for measure, error in zip(front["measure"], front["error"], strict=True):
        fair, blind = (
            measure.evaluate(CASES, feedback_of(rows), QUERIES)["index_error"]
            for rows in (log, log.drop(columns="position"))
        )
        gaps.append([abs(error - fair), abs(error - blind)])
    to_fair, to_blind = np.sum(gaps, axis=0)
    assert to_fair < to_blind / 2


def test_attention_is_not_confused_with_a_good_engine():
    rng = np.random.default_rng(0)
    log = click_log(UTILITY + 0.15 * rng.normal(size=UTILITY.shape), 4000)
    log["chosen"] &= rng.random(len(log)) < 0.4  # rare clicks, whose odds are their chances
    positions = reviewed(log).positions
    assert positions["clicks"][8] / positions["clicks"][1] < 0.04
    np.testing.assert_allclose(positions["attention"], 1 / positions.index.to_numpy(float), 0.45)


def test_a_log_in_the_measures_own_order_says_so():
    with pytest.warns(UserWarning, match="cannot tell position from quality"):
        fitted(click_log(UTILITY, 500))


def test_some_shuffled_lists_settle_it():
    shuffled = click_log(None, 500, seed=4).eval("list = list + 3000")
    assert not reviewed(pd.concat([click_log(UTILITY, 3000), shuffled])).confounding


def test_a_shelf_that_never_changes_says_so():
    log = click_log(None, 500)
    log["case"] = CASES.index[log["position"]]
    assert "much the same position" in reviewed(log).confounding[0]


def test_clicks_and_rankings_mix_with_gaps_and_far_positions():
    log = click_log(None, 200).astype({"position": float})
    log["position"] = log["position"].replace({7: np.nan, 8: 2**31})
    feedback = feedback_of(log) + feedback_of(panel({"ann": 0.02, "bo": 0.02}, 20))
    learner = MeasureLearner(structure="sum", validation_fraction=0.3, n_jobs=1, random_state=0)
    learner.fit(CASES, feedback, QUERIES)
    assert wrong_pairs(learner.measure_) < 0.08
    assert learner.positions_.index.tolist() == [1, 2, 3, 4, 5, 6, 2**31, pd.NA]
    assert learner.judges_["lists"].tolist() == [10, 10]


@pytest.mark.parametrize("changed", ["judge", "position"])
def test_a_checkpoint_is_for_its_own_judges_and_positions(changed, tmp_path):
    log = click_log(None, 60).eval("judge = list % 3")
    settings = {"checkpoint": tmp_path / "fit", "generations": 4}
    first, resumed = fitted(log, **settings), fitted(log, **settings)
    pd.testing.assert_frame_equal(first.judges_, resumed.judges_)
    other = {"judge": log["list"] % 2, "position": 9 - log["position"]}[changed]
    with pytest.raises(ValueError, match=f"other {changed}s"):
        fitted(log.assign(**{changed: other}), **settings)


def command(folder, rows, *arguments):
    for name, table in {"cases": CASES, "queries": QUERIES}.items():
        table.to_csv(folder / f"{name}.csv", index_label="id")
    rows.to_csv(folder / "feedback.csv", index=False)
    files = ["--feedback", folder / "feedback.csv", "--queries", folder / "queries.csv"]
    result = CliRunner().invoke(main, list(map(str, [*arguments, folder / "cases.csv", *files])))
    assert result.exit_code == 0, result.output
    return result


def test_the_commands_show_judges_and_slips(tmp_path):
    rows = panel({"ann": 0.02, "bo": 0.02, "cy": 99}, 45)
    rows.loc[rows["list"] == 12, "utility"] *= -1
    saved = tmp_path / "measure.json"
    said = command(tmp_path, rows, "learn", "--out", saved, "-j", 1, "--random-state", 0).stdout
    assert said.split("agrees least")[1].split()[4] == "cy"
    assert said.split("second look (1 of 45)")[1].split()[5] == "12"
    by_judge = command(tmp_path, rows, "evaluate", saved, "--by-judge").stdout
    assert by_judge.splitlines()[1].startswith("cy,15,")
    by_list = command(tmp_path, rows, "evaluate", saved, "--by-list").stdout
    assert by_list.splitlines()[0].endswith("judge,careless")


def test_evaluate_and_the_report_doubt_a_log_that_cannot_tell(tmp_path):
    log = click_log(UTILITY, 300).assign(judge=lambda log: log["list"] % 2)
    log["judge"] = log["judge"].map({0: "<script>", 1: "bo"})
    TEACHER.save(tmp_path / "measure.json")
    said = command(tmp_path, log, "evaluate", tmp_path / "measure.json").stderr
    write_report(TEACHER, tmp_path / "report.html", CASES, feedback_of(log), QUERIES, folds=0)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "cannot tell position from quality" in said
    assert "cannot tell position from quality" in page
    assert "<td>&lt;script&gt;" in page
