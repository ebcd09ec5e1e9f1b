import gzip

import pandas as pd
import pytest

from simlearn.graphs import read_triples
from simlearn.graphs.triples import as_triples

FACTS = [["00260881", "is a", "NA"], ["None", "near", "Zürich"], ["1.50", "near", "007"]]
TABS = "00260881\tis a\tNA\nNone\tnear\tZürich\n1.50\tnear\t007\n"


@pytest.mark.parametrize(
    "content",
    [
        TABS.encode(),
        TABS.replace("\n", "\r\n").encode("utf-8-sig"),
        TABS.encode("utf-16"),
        TABS.replace("\t", " ; ").encode("cp1252"),
        TABS.replace("\n", "\t\n\n").encode(),
        f"# exported in May\n{TABS}".encode(),
        f"Our facts\n\nHead\tRelation\tTail\n{TABS}".encode(),
        "id,object,subject,predicate\n1,NA,00260881,is a\n2,Zürich,None,near\n"
        "id,object,subject,predicate\n3,007,1.50,near\n".encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "facts.txt").write_bytes(content)
    assert read_triples(tmp_path / "facts.txt").values.tolist() == FACTS


def test_other_formats(tmp_path):
    frame = pd.DataFrame(FACTS, columns=["head", "relation", "tail"])
    frame.to_excel(tmp_path / "facts.xlsx", index=False)
    frame.iloc[:, ::-1].to_parquet(tmp_path / "facts.parquet")
    frame.to_json(tmp_path / "facts.json", orient="records")
    (tmp_path / "facts.tsv.gz").write_bytes(gzip.compress(TABS.encode()))
    for path in tmp_path.iterdir():
        assert read_triples(path).values.tolist() == FACTS, path


def test_spaces_separate_where_nothing_else_does(tmp_path):
    (tmp_path / "facts.txt").write_text("a r b\nb  s c\n")
    assert read_triples(tmp_path / "facts.txt").values.tolist() == [list("arb"), list("bsc")]


@pytest.mark.parametrize("line", ["a\tr", "a\tr\tb\tc", "a\t\tb", "a r b", "a\t\tr\tb"])
@pytest.mark.parametrize("before", [0, 2])
def test_a_malformed_line_is_named(tmp_path, line, before):
    (tmp_path / "facts.tsv").write_text("x\tr\ty\n" * before + f"\n{line}\n" + "y\tr\tz\n" * 5)
    with pytest.raises(ValueError, match=f"facts.tsv, line {before + 2}: "):
        read_triples(tmp_path / "facts.tsv")


def test_numbers_become_their_text():
    frame = pd.DataFrame({0: [1, 2], 1: ["r", "r"], 2: [2.0, 3.0]})
    assert as_triples(frame).values.tolist() == [["1", "r", "2"], ["2", "r", "3"]]


@pytest.mark.parametrize(
    ("triples", "message"),
    [
        ([("a", "r", "b"), ("a", None, "b")], "row 1: the relation is missing"),
        ([("a", "r", " ")], "row 0: the tail is missing"),
        ([("a", "r", "b"), ("a", "r")], "row 1 is"),
        (("abc", "def", "ghi"), "row 0 is 'abc'"),
        (pd.DataFrame(columns=["head", "tail", "how"]), "need the columns"),
        (None, "expected triples"),
    ],
)
def test_bad_triples(triples, message):
    with pytest.raises(ValueError, match=message):
        as_triples(triples)


EDGES = "".join(f"p{i},p{i + 1},knows\n" for i in range(5))
KNOWS = [[f"p{i}", "knows", f"p{i + 1}"] for i in range(5)]


@pytest.mark.parametrize(
    "header", ["source,target,type", "head,tail,rel", "From,To,Label", "src_id,dst_id,edge_type"]
)
def test_an_edge_list_puts_the_relation_last(tmp_path, header):
    (path := tmp_path / "edges.csv").write_text(f"{header}\n{EDGES}")
    assert read_triples(path).values.tolist() == KNOWS
    pd.read_csv(path).to_parquet(tmp_path / "edges.parquet")
    assert read_triples(tmp_path / "edges.parquet").values.tolist() == KNOWS


@pytest.mark.parametrize("names", [("who", "whom", "how"), ("source", "target", "how")])
def test_an_unknown_header_never_becomes_a_fact(tmp_path, names):
    (path := tmp_path / "edges.csv").write_text(",".join(names) + "\n" + EDGES)
    with pytest.raises(ValueError, match=r"line 1.*option columns"):
        read_triples(path)
    assert read_triples(path, columns=[names[0], "how", names[1]]).values.tolist() == KNOWS
    assert len(read_triples(path, header=False)) == 6


def test_a_fact_made_of_headings_is_a_fact(tmp_path):
    facts = [["a", "link", "b"], ["start", "link", "end"], ["b", "link", "c"]]
    (path := tmp_path / "facts.tsv").write_text("\n".join(map("\t".join, facts)))
    assert read_triples(path).values.tolist() == facts


@pytest.mark.parametrize(
    "heads", [['"Untitled', "B", 'Remix 12"'], ['"Untitled', "B"], ['"A"', '"B', "C", 'D"']]
)
def test_stray_quotes_swallow_no_fact(tmp_path, heads):
    facts = [[head, "by", "ann"] for head in heads]
    (path := tmp_path / "facts.tsv").write_text("\n".join(map("\t".join, facts)))
    assert read_triples(path).values.tolist() == facts
