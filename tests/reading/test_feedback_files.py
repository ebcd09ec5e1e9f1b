import pandas as pd
import pytest

from simlearn import Feedback, Measure, read_feedback
from simlearn.feedback.files import write_feedback

RANKED = [("q1", [["007"], ["7"], ["b"]]), ("q2", [["b"], ["007"]])]


def orders(feedback):
    """Each list as its query and its groups of tied cases, best first."""
    return [
        (
            rows["query"].iloc[0],
            [sorted(tied["case"]) for _, tied in rows.groupby(-rows["utility"])],
        )
        for _, rows in feedback.to_frame().groupby("list")
    ]


@pytest.fixture
def read(tmp_path):
    def read(text, *tables, **options):
        path = tmp_path / ("feedback.json" if text[0] in "[{" else "feedback.csv")
        path.write_text(text, encoding="utf-8")
        return read_feedback(path, *tables, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "query,case,rank\nq1,7,2\nq1,007,1\nq1,b,3\nq2,b,1\nq2,007,2\n",
        "Query ID;Item;Score\nq1;007;0,9\nq1;7;0,5\nq1;b;-1\nq2;b;2\nq2;007;1\n",
        "query,case,dissimilarity\nq1,007,1\nq1,7,2\nq1,b,3\nq2,b,1\nq2,007,2\n",
        "query,rank,case,similarity\nq1,1,007,.1\nq1,2,7,.5\nq1,3,b,.9\nq2,1,b,.1\nq2,2,007,.2\n",
        "query,1,2,3\nq1,007,7,b\nq2,b,007,\n",
        "query,third,first,second\nq1,b,007,7\nq2,,b,007\n",
        "query,rank_1,rank_2,rank_3\nq1,007,7,b\nq2,b,007\n",
        "query,cases\nq1,007,7,b\nq2,b,007\n",
        "query,ranking\nq1,007 > 7 > b\nq2,b>007\n",
        'query,ranking\nq1,007;7;b\nq2,"[b, 007]"\n',
        "query,ranking\nq1,007 7 b\nq2,b 007\n",
        '{"q1": ["007", 7, "b"], "q2": ["b", "007"]}',
        '{"rankings": [["q1", ["007", 7, "b"]], ["q2", ["b", "007"]]]}',
        '[{"query": "q1", "cases": ["007", 7, "b"]}, {"query": "q2", "cases": ["b", "007"]}]',
        '{"q1": {"007": 3, "7": 2, "b": 1}, "q2": {"007": 0, "b": 1}}',
    ],
)
def test_each_layout_gives_the_same_rankings(read, text):
    assert orders(read(text)) == RANKED


def test_rankings_without_a_header(read):
    assert orders(read("q1,007,7,b\nq2,b,007\n", header=0)) == RANKED


@pytest.mark.parametrize(
    "text",
    [
        "query,ranking\nq,a > b = c\n",
        '{"q": ["a", ["b", "c"]]}',
        "query,case,rank\nq,a,1\nq,b,2\nq,c,2\n",
        "query,case,chosen\nq,b,\nq,a,x\nq,c,No\n",
        "query,rank,case,clicked\nq,1,b,false\nq,2,a,TRUE\nq,3,c,false\n",
    ],
)
def test_ties_and_choices(read, text):
    assert orders(read(text)) == [("q", [["a"], ["b", "c"]])]


def test_preferences_may_contradict_and_have_weights(read):
    frame = pd.DataFrame({"query": "q", "better": [1, 2], "worse": [2, 1], "weight": [2.0, 1.0]})
    feedback = read("query,better,worse,weight\nq,1,2,2\nq,2,1,\n")
    pd.testing.assert_frame_equal(feedback.to_frame(), Feedback.from_preferences(frame).to_frame())


def test_judged_pairs_count_both_ways_unless_both_are_given(read):
    feedback = read("item1,item2,dissimilarity\na,b,1\na,c,2\nb,c,3\nb,a,9\na,a,0\n")
    assert dict(orders(feedback)) == {"a": [["b"], ["c"]], "b": [["c"], ["a"]], "c": [["a"], ["b"]]}


def test_each_persons_list_is_apart_and_its_favourite_can_be_the_query(read):
    text = "user,list,rank,item\n0,1,2,b\n0,1,1,a\n0,1,3,c\n1,1,1,c\n1,1,2,b\n1,1,3,a\n"
    assert orders(read(text, favourite_as_query=True)) == [
        ("a", [["b"], ["c"]]),
        ("c", [["b"], ["a"]]),
    ]


def test_other_column_names(read):
    text = "who,day,product,stars,rank\nq,1,a,5,2\nq,1,b,1,1\nq,2,a,1,1\nq,2,b,2,2\n"
    columns = {"query": "WHO", "case": "product", "utility": "stars", "list": ["day"]}
    columns["ignore"] = "rank"
    assert orders(read(text, columns=columns)) == [("q", [["a"], ["b"]]), ("q", [["b"], ["a"]])]


@pytest.mark.parametrize("labels", [[1, 2, 3], ["1", "2", "007"], [1.0, 2.0, 2.5]])
def test_labels_become_those_of_the_tables(read, labels):
    cases = pd.DataFrame(index=labels)
    rows = read("query,better,worse\n1,2.0,1\n", cases).to_frame()
    assert rows["case"].tolist() == labels[1::-1]
    assert rows["query"].tolist() == [labels[0]] * 2


def test_labels_read_alone_still_match_cases_that_have_other_labels_too(read):
    cases = pd.DataFrame({"price": [1, 2, 9, 5]}, ["1", "2", "3", "007"])
    feedback = read("query,better,worse\n1,2,3\n")
    assert Measure.default(cases).evaluate(cases, feedback)["wrong_pairs"] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,case,rank\na,b,1\na,7,2\n", "line 3, column 'case': '7' is not among the cases"),
        ("query,case,rank\nq,a,1\nq,b,2\n", "line 2, column 'query'.*when none are given"),
        ("query,case,rank\na,b,1\na,b,2\n", "line 3, column 'case': 'b' is judged twice"),
        ("query,case,rank\na,a,1\na,b,\n", "line 3, column 'rank': the rank is missing"),
        ("query,case,rank\na,a,1\n,b,2\n", "line 3, column 'query': the label is empty"),
        ("query,case,utility\na,a,1\na,b,high\n", "line 3.*'high' is not a number"),
        ("query,case,chosen\na,a,1\na,b,maybe\n", "line 3.*'maybe'"),
        ("query,case,rank,weight\na,a,1,1\na,b,2,-1\n", "line 3.*negative"),
        ("query,case,rank,score\na,a,1,1\na,b,2,2\n", "both 'score' and 'rank'"),
        ("query,case,rank\n" + "a,a,1\na,b,2\na,c,3\n" * 2, "line 5.*ranks start again"),
        ("case,rank\na,1\nb,2\n", "no column for the query"),
        ("who,what\na,b\n", "but feedback needs"),
        ("query,case,rank\n", "has no rows"),
    ],
)
def test_bad_feedback_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, pd.DataFrame(index=["a", "b", "c", "007"]))


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "parquet"])
def test_written_feedback_reads_back(tmp_path, ending):
    pair = {"query": ["-q"], "better": ["=1+1"], "worse": ["NA"], "weight": [0.125]}
    feedback = Feedback.from_rankings([("q", ["007", {"7", "b"}]), ("q", ["b", "7"])])
    feedback += Feedback.from_preferences(pd.DataFrame(pair))
    write_feedback(feedback, path := tmp_path / f"feedback.{ending}")
    pd.testing.assert_frame_equal(read_feedback(path).to_frame(), feedback.to_frame())
