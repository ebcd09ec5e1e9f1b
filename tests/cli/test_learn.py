import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import printed, refusal, run, write_shop

from simlearn import Measure, MeasureLearner
from simlearn.evolution.averaging import Averaging
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import load_cases
from simlearn.tables.reading import Reading

FILES = ("cases.csv", "--feedback", "feedback.csv", "--queries", "queries.csv")
LEARN = ("learn", *FILES, "--out", "measure.json", "--jobs", 1)
QUICKLY = ("--generations", 2, "--hold-back", 0)


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_shop(tmp_path)


def test_the_saved_measure_learns_from_all_the_feedback(shop):
    result = run(*LEARN)
    expected = MeasureLearner(random_state=0, n_jobs=1).fit(*shop).measure_
    assert Measure.load("measure.json") == expected
    assert (
        "40 cases, labelled by 'article'\n  number: price, noise\n  symbol: colour" in result.stderr
    )
    assert "20 queries, labelled by 'who'" in result.stderr
    assert "Structure: 100%" in result.stderr and "Averaging: 100%" in result.stderr
    default, learned = map(float, re.search(r"index_error +(\S+) +(\S+)", result.stdout).groups())
    assert learned < default / 3 and "(4 of 20;" in result.stdout
    assert re.search(r"Weights\n  price +number +0\.\d{3}  █", result.stdout)


def test_knowledge_that_the_feedback_disputes_is_shown(shop):
    shop[0].rename(columns=str.upper).to_csv("cases.csv")
    Path("expert.toml").write_text("[attributes.noise]\nweight = { value = 0.9, confidence = 1 }")
    result = run(*LEARN, "--knowledge", "expert.toml", "--generations", 20, "--hold-back", 0)
    assert Measure.load("measure.json").weights["noise"] == pytest.approx(0.9)
    assert "pushes against the knowledge\n  noise, weight: held at 0.90" in result.stdout


def test_identifiers_are_pointed_out_and_kinds_can_be_stated(shop):
    shop[0].assign(serial=range(100, 140)).to_csv("cases.csv")
    assert "'serial' looks like an identifier" in run(*LEARN, *QUICKLY).stderr
    run(*LEARN, *QUICKLY, "--kind", "SERIAL=ignore", "--kind", "colour=text")
    assert Measure.load("measure.json").kinds == {
        "price": "number",
        "colour": "text",
        "noise": "number",
    }


def test_the_queries_spelling_of_a_symbol_adds_no_symbol(shop):
    cases, _, queries = shop
    cases.assign(sold=[True, False] * 20, doors=[2, 4] * 20).to_csv("cases.csv")
    queries.assign(sold="true", doors="4.0", colour=[*["RED"] * 19, "redd"]).to_csv("queries.csv")
    said = run(*LEARN, *QUICKLY, "--kind", "doors=symbol").stderr
    assert "no case has the colour 'redd' (did you mean 'red'?)" in said
    measure = Measure.load("measure.json")
    symbols = [measure.part(name)[0].symbols for name in ("sold", "doors", "colour")]
    assert symbols == [("False", "True"), ("2", "4"), ("blue", "red", "redd")]


def test_a_seed_lends_its_kinds_and_is_compared(shop):
    Measure.default(shop[0], {"attributes": {"colour": {"kind": "text"}}}).save("seed.json")
    assert re.search(
        "default +seed +learned", run(*LEARN, "--seed", "seed.json", *QUICKLY[:2]).stdout
    )
    assert Measure.load("measure.json").kinds["colour"] == "text"


@pytest.mark.parametrize(
    ("cases", "labelled"),
    [
        ("size,price\n9,1\n9,5\n8,7\n", "numbered from 0"),
        ("size,nr,price\n0,2,1\n1,0,5\n2,1,7\n", "labelled by 'nr'"),
    ],
)
def test_the_labels_that_the_feedback_uses_are_found(cases, labelled):
    Path("cases.csv").write_text(cases)
    Path("feedback.csv").write_text("query,ranking\n0,1 > 2\n2,1 > 0\n")
    result = run("learn", *FILES[:3], "--out", "measure.json", "--generations", 2)
    assert labelled in result.stderr and "too few queries" in result.stderr


def test_without_feedback_codes_are_labels_and_measurements_are_not():
    rows = "".join(f"{number / 7:.3f},{number},CAR-{number}\n" for number in range(12))
    Path("cases.csv").write_text("index,mass index,car\n" + rows)
    cases = load_cases(Path("cases.csv"), Reading(), KnownColumns(), Notices())
    assert (cases.index.name, list(cases)) == ("car", ["index", "mass index"])


def test_one_workbook_may_hold_every_table(shop):
    with pd.ExcelWriter("shop.xlsx") as book:
        shop[1].to_frame().to_excel(book, sheet_name="Feedback", index=False)
        shop[0].to_excel(book, sheet_name="Stock")
        shop[2].to_excel(book, sheet_name="Queries")
    files = [name if name.startswith("-") else "shop.xlsx" for name in FILES]
    run("learn", *files, "--sheet", "stock", "--out", "other.json", *QUICKLY)
    run(*LEARN, *QUICKLY)
    assert Measure.load("other.json").genes == pytest.approx(Measure.load("measure.json").genes)


def test_ctrl_c_saves_the_best_so_far_and_a_checkpoint_resumes(monkeypatch):
    settings = ("--generations", 6, "--hold-back", 0)
    run(*LEARN, *settings)
    whole, advance = Measure.load("measure.json"), Averaging.advance

    def interrupted(averaging):
        if averaging.generation == 1:
            raise KeyboardInterrupt
        advance(averaging)

    with monkeypatch.context() as patch:
        patch.setattr(Averaging, "advance", interrupted)
        result = run(*LEARN, *settings, "--checkpoint", "run.npz", status=130)
    assert "unfinished" in result.stderr and not result.stdout
    assert Measure.load("measure.json") != whole
    run(*LEARN, *settings, "--checkpoint", "run.npz")
    assert Measure.load("measure.json") == whole


def test_random_rankings_given_under_many_labels_are_not_learned():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(0, 12, (200, 4))).add_prefix("s").map("v{}".format)
    cases = cases.rename(index="c{}".format).assign(name=[f"n{i}" for i in range(200)])
    cases.rename_axis("id").to_csv("cases.csv")
    queries = cases.iloc[np.arange(60) // 4].assign(name=[f"judge {i}" for i in range(60)])
    queries.set_axis([f"q{i}" for i in range(60)]).rename_axis("id").to_csv("queries.csv")
    orders = [" > ".join(rng.choice(cases.index, 6, replace=False)) for _ in range(15)]
    rankings = "".join(f"q{i},{orders[i // 4]}\n" for i in range(60))
    Path("feedback.csv").write_text("query,ranking\n" + rankings)
    said = run(*LEARN, "--generations", 20).stdout
    assert float(re.search(r"wrong_pairs +\S+ +(\S+)", said)[1]) > 0.3
    assert "(60 of 60;" in said and "more than chance" not in said


def test_a_gain_is_claimed_against_the_knowledge_and_only_with_enough_queries():
    Path("expert.toml").write_text("[attributes.noise]\nweight = { hint = 0.5 }")
    options = ("--knowledge", "expert.toml", "--generations", 15)
    said = run(*LEARN, *options, "--hold-back", 0.5).stdout
    assert re.search("default +knowledge +learned", said)
    assert "Against the knowledge alone" in said and "The gain is more than chance" in said
    assert "It takes 6 distinct held-back queries" in run(*LEARN, *options).stdout
    errors = run("evaluate", "measure.json", *FILES, "--knowledge", "expert.toml").stdout
    assert re.search(r"default\W+knowledge\W+measure", errors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*FILES, "-o", "feedback.csv"), "would overwrite feedback.csv"),
        ((*FILES, "-o", "m.json", "--checkpoint", "m.json"), "would overwrite m.json"),
        ((*FILES, "-o", "absent/m.json"), "does not exist"),
        ((*FILES, "-o", "m.json", "--front", "absent/front"), "does not exist"),
        ((*FILES, "-o", "2-attributes.json", "--front", "."), "could overwrite 2-attributes.json"),
        ((*FILES, "-o", "results.csv"), "saved as JSON"),
        ((*FILES, "-o", "m.json", "--target", "colour"), "one of --feedback, --target or --domain"),
        ((*FILES, "-o", "m.json", "--balanced"), "--balanced has no effect"),
        ((*FILES, "-o", "m.json", "--kind", "prize=symbol"), "has no column 'prize'"),
        ((*FILES, "-o", "m.json", "--index", "noise"), "column 'noise': the label"),
        ((*FILES[1:], "-o", "m.json"), "give the file of CASES"),
        (("cases.csv", "--domain", "pc", "-o", "m.json"), "brings its own cases"),
        (("cases.csv", "--target", "kind", "-o", "m.json"), "has no column 'kind'"),
    ],
)
def test_mistakes_are_refused_before_learning(arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refusal("learn", *arguments)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_ready_domain():
    result = run("learn", "--domain", "pc", "--rankings", 20, "-o", "pc.json", "--generations", 5)
    assert "held-back queries (4 of 20" in result.stdout
    assert "price" in Measure.load("pc.json").kinds


@pytest.mark.parametrize(("target", "error"), [("dear", "error rate"), ("TAX", "absolute error")])
def test_a_model_from_labels_also_retrieves(shop, target, error):
    price = shop[0]["price"]
    cases = shop[0].assign(**{target.lower(): price > 900 if target == "dear" else price / 5})
    cases.rename_axis("id").to_csv("cases.csv")
    result = run("learn", "cases.csv", "--target", target, "--out", "model.json", "--jobs", 1)
    constant, learned = map(float, re.search(rf"{error} +(\S+) +(\S+)", result.stdout).groups())
    assert learned < constant / 3
    found = printed("retrieve", "model.json", "cases.csv", "--query", f"price={price.iloc[7]}")
    assert found["case"][0] == "007"


def test_the_front_is_printed_and_its_measures_are_saved(shop):
    Path("front").mkdir()
    Path("front/9-attributes.json").write_text("{}")
    result = run(*LEARN, "--generations", 10, "--front", "front")
    learner = MeasureLearner(front=True, generations=10, random_state=0).fit(*shop)
    assert Measure.load("measure.json") == learner.measure_ and len(learner.front_) > 1
    for row in learner.front_.itertuples():
        file = f"front/{row.n_attributes}-attributes.json"
        assert Measure.load(file) == row.measure and f"{file}  {row.error:.4f}" in result.stdout
    assert "+price\n" in result.stdout and "earlier front" in result.stderr


def test_the_models_of_a_front_predict_without_the_other_attributes(shop):
    cases = shop[0].assign(dear=shop[0]["price"] > 900)
    cases.to_csv("cases.csv", index=False)
    result = run("learn", "cases.csv", "--target", "dear", "-o", "model.json", "--front", "small")
    assert re.search(r"small/1-attributes.json  0\.0\d+  \+price", result.stdout)
    Path("new.csv").write_text("price\n400\n1400\n")
    table = printed("predict", "small/1-attributes.json", "new.csv")
    assert table["prediction"].tolist() == [False, True]


def test_a_row_of_dashes_is_no_query_to_predict(shop):
    shop[0].to_csv("cases.csv", index=False)
    run("learn", "cases.csv", "--target", "noise", "--out", "model.json")
    Path("new.csv").write_text("id,price,colour\n-,-,-\na,400,rde\nb,-,\n")
    result = run("predict", "model.json", "new.csv")
    assert [line[0] for line in result.stdout.splitlines()[1:]] == ["a", "b"]
    assert "line 2: left out a row of dashes" in result.stderr
    assert "no case has the colour 'rde'" in result.stderr
    assert "no attribute is given by the query 'b'" in result.stderr
