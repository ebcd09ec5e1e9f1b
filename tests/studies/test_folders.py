import pytest

from simlearn import AnyOf, Between, load_domain

CASES = "sku;price;colour\n1;1,5;red\n2;2,5;blue\n3;4,0;red\n4;7,5;blue\n"
LABELLED = 'cases = "cases.csv"\ntarget = "colour"\n'
RANKED = 'cases = "cases.csv"\nfeedback = "ranks.csv"\n'


@pytest.fixture
def folder(tmp_path):
    def write(toml, name="domain.toml", **files):
        files = {"cases": CASES, "ranks": "query,ranking\n1,2 > 3\n2,1 > 3\n", **files}
        for stem, text in files.items():
            (tmp_path / f"{stem}.csv").write_text(text)
        (tmp_path / name).write_text(toml)
        return tmp_path

    return write


def test_feedback_names_cases_by_their_labels_and_not_by_row(folder):
    domain = load_domain(folder(RANKED))
    assert domain.cases["price"].to_dict() == {1: 1.5, 2: 2.5, 3: 4.0, 4: 7.5}
    assert domain.draw_feedback().to_frame()["case"].tolist() == [2, 3, 1, 3]
    assert len(domain.draw_feedback(1, random_state=0)) == 1
    with pytest.raises(ValueError, match="only 2"):
        domain.draw_feedback(3)


def test_one_file_holds_queries_columns_and_knowledge(folder):
    toml = RANKED + (
        'name = "shop"\nqueries = "asked.csv"\ncolumns = { query = "who", case = "item" }\n'
        '[attributes.price]\nshape = "less_is_better"\n'
    )
    ranks = "who,item,rank\nann,4,1\nann,1,2\n"
    domain = load_domain(folder(toml, "shop.toml", ranks=ranks, asked="who,Price\nann,3\nbo,\n"))
    assert (domain.name, domain.task) == ("shop", "ranking")
    assert domain.queries.loc["ann", "price"] == 3
    assert domain.knowledge.attributes["price"].shape == "less_is_better"


def test_queries_are_read_in_the_way_of_the_cases(folder):
    toml = RANKED + 'queries = "asked.csv"\n'
    files = {
        "cases": "sku;price;disk;colour\n1;1.400,50;500 GB;red\n2;650,00;250 GB;blue\n",
        "ranks": "query,ranking\nann,1 > 2\nbo,2 > 1\n",
    }
    asked = "who,price,colour\nann,1.400,red|blue\nbo,600..700,red\n"
    queries = load_domain(folder(toml, asked=asked, **files)).queries
    assert queries["price"].tolist() == [1400, Between(600, 700)]
    assert queries.loc["ann", "colour"] == AnyOf("red", "blue")
    assert (
        load_domain(folder(toml, asked="who,disk\nann,1 TB\nbo,2 TB\n", **files)).queries.loc[
            "ann", "disk"
        ]
        == 1000
    )


def test_query_index_names_the_queries_labels(folder):
    toml = RANKED + 'queries = "asked.csv"\nquery_index = "{}"\n'
    asked = "visit,price\n2,3\n1,5\n"
    assert load_domain(folder(toml.format("visit"), asked=asked)).queries.loc[1, "price"] == 5
    with pytest.raises(ValueError, match="customer"):
        load_domain(folder(toml.format("customer"), asked=asked))


def test_a_target_with_groups_missing_codes_and_a_knowledge_file(folder):
    toml = (
        'cases = "cases.csv"\ntarget = "grade"\ntask = "classification"\ngroups = "lab"\n'
        'knowledge = "expert.toml"\nreading = { missing = [-200] }\n'
    )
    path = folder(toml, cases="id,x,Lab,Grade\na,1,p,1\nb,-200,p,2\nc,3,q,3\n")
    (path / "expert.toml").write_text("attributes.x.shape = 'symmetric'")
    domain = load_domain(path)
    assert (domain.name, domain.task) == (path.name, "classification")
    assert domain.target.to_dict() == {"a": "1", "b": "2", "c": "3"}
    assert domain.groups.tolist() == ["p", "p", "q"]
    assert domain.cases.isna().to_dict("list") == {"x": [False, True, False]}
    assert list(domain.knowledge.attributes) == ["x"]
    assert load_domain(path / "domain.toml").fingerprint() == domain.fingerprint()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('cases = "cases.csv"', "either `feedback`"),
        (RANKED + 'target = "colour"', "either `feedback`"),
        (LABELLED + "idnex = 'sku'", "idnex: unknown key"),
        (LABELLED + "version = 2\nnovelty = 1", "version 2 is newer"),
        (LABELLED + "[attributes.price]\nshape = 'round'", "attributes.price.shape"),
        (LABELLED + "knowledge = 'k.toml'\nweights.order = []", "not both"),
        (LABELLED + "task = 'regression'", "regression.*'red'"),
        (LABELLED.replace("colour", "color"), "did you mean 'colour'"),
        (LABELLED.replace("cases.csv", "gone.csv"), "'gone.csv'.*no such file"),
        ("cases = ", "not valid TOML"),
    ],
)
def test_a_faulty_description_is_refused_with_its_cause(folder, toml, message):
    with pytest.raises(ValueError, match=message):
        load_domain(folder(toml))


def test_a_folder_may_state_a_structure(folder):
    domain = load_domain(folder(RANKED + "[[structure.merits]]\nof = 'price'"))
    assert [merit.of for merit in domain.knowledge.structure.merits] == ["price"]


def test_a_folder_may_state_must_haves(folder):
    domain = load_domain(folder(RANKED + "must_have = 'price <= 900'"))
    assert domain.knowledge.must_have == ["price <= 900"]


def test_a_folder_must_show_which_file_describes_it(folder, tmp_path):
    with pytest.raises(ValueError, match="no TOML file"):
        load_domain(tmp_path)
    folder(LABELLED, "a.toml")
    with pytest.raises(ValueError, match=r"'a\.toml', 'b\.toml'"):
        load_domain(folder(LABELLED, "b.toml"))
