"""Queries, cases and the guard, against one real server. The library is the reference."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from commands import refusal
from hypothesis import given, settings
from hypothesis import strategies as st
from served_shop import as_json, shop, write_shop
from servers import Server

from simlearn import AnyOf, Between
from simlearn.service.guard import Access

pytestmark = pytest.mark.xdist_group("service-routes")
TOKEN = "all-of-it-0123456789"
QUERY_TOKEN = "only-asking-0123456789"
CASES = shop()
QUERY = {"price": 900, "colour": "red"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    _, measure, options = write_shop(folder)
    tokens = {"SIMLEARN_TOKEN": TOKEN, "SIMLEARN_QUERY_TOKEN": QUERY_TOKEN}
    with Server(*options, "--allow-host", "shop.test", folder=folder, env=tokens) as server:
        server.client.headers.update(bearer(TOKEN))
        server.measure = measure
        yield server


def pairs(results):
    return [(one["case"], pytest.approx(one["similarity"])) for one in results]


def expected(server, query, cases=CASES, **options):
    found = server.measure.retrieve(query, cases, **options)
    return list(zip(found["case"], found["similarity"], strict=True))


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (QUERY, QUERY),
        ({"price": 900.5, "colour": None, "note": "x"}, {"price": 900.5}),
        ({"mass": "1500 g", "sold": "24.06.2024"}, {"mass": 1.5, "sold": "2024-06-24"}),
        ({"sold": "2024-06-24T23:00:00-05:00"}, {"sold": "2024-06-25T04:00"}),
        ({"price": {"between": [None, 600]}}, {"price": Between(None, 600)}),
        ({"price": "500..600", "mass": 2}, {"price": Between(500, 600), "mass": 2}),
        ({"colour": {"any_of": ["red", "blue"]}}, {"colour": AnyOf("red", "blue")}),
    ],
)
def test_a_query_finds_what_the_library_finds(server, sent, meant):
    answer = server.ask("POST /retrieve", {"query": sent, "k": 7})
    assert answer["measure"] == 1 and pairs(answer["results"]) == expected(server, meant, k=7)


def test_many_queries_with_every_option(server):
    options = {"where": "price <= query.price", "exclude": ["003"], "weights": {"colour": 3}}
    options |= {"k": 4, "min_similarity": 0.3}
    queries = [QUERY, {"price": 400, "mass": 3}]
    body = {"queries": queries, "explain": True, "details": True, **options}
    for query, found in zip(queries, server.ask("POST /retrieve", body)["results"], strict=True):
        assert pairs(found) == expected(server, query, **options)
        for one in found:
            assert one["values"] == as_json(CASES.loc[one["case"]]) | {"note": "=1+1"}
            parts = one["explanation"]
            assert {part["attribute"]: part["query"] for part in parts} == query
            assert sum(part["contribution"] for part in parts) == pytest.approx(one["similarity"])


def test_queries_that_arrive_together_each_get_their_own_answer(server):
    queries = [{"price": 300 + 9 * n} if n % 9 else {"price": []} for n in range(120)]

    def ask(n):
        return server.client.post("/retrieve", json={"query": queries[n], "k": 1 + n % 2}).json()

    index = server.measure.index(CASES)
    with ThreadPoolExecutor(20) as pool:
        for n, answer in enumerate(pool.map(ask, range(120))):
            if n % 9:
                assert pairs(answer["results"]) == index.nearest(queries[n], 1 + n % 2)
            else:
                assert answer["field"] == "query.price"


def test_cases_are_added_replaced_and_removed(server):
    def best():
        return server.ask("POST /retrieve", {"query": {"price": 5}, "k": 1})["results"][0]["case"]

    server.ask("PUT /cases/a/7 é", {"price": 5, "mass": "250 g"})
    assert best() == "a/7 é" and server.ask("GET /cases/a/7 é")["mass"] == 0.25
    server.ask("PUT /cases/a/7 é", {"price": 5000})
    assert best() == CASES["price"].idxmin() and server.ask("GET /cases/a/7 é")["mass"] is None
    refused = server.ask("POST /cases", {"cases": {"b": {"price": 5}, "c": {"sold": 1}}}, 422)
    assert refused["field"] == "cases.c.sold" and server.ask("GET /cases/b", status=404)
    server.ask("DELETE /cases/a/7 é")
    for route in ("GET /cases/a/7 é", "DELETE /cases/a/7 é", "GET /cases/7"):
        server.ask(route, status=404)
    listed = server.ask("GET /cases?skip=7&limit=2")
    assert listed["total"] == len(CASES) and list(listed["cases"]) == ["007", "008"]


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("POST /retrieve", {}, "body"),
        ("POST /retrieve", {"query": {}}, "query"),
        ("POST /retrieve", {"query": {"prize": 1}}, "query.prize"),
        ("POST /retrieve", {"query": {"price": "cheap"}}, "query.price"),
        ("POST /retrieve", {"query": {"price": True}}, "query.price"),
        ("POST /retrieve", {"query": {"mass": "3 km"}}, "query.mass"),
        ("POST /retrieve", {"queries": [QUERY, {"sold": "soon"}]}, "queries[1].sold"),
        ("POST /retrieve", {"query": {"price": {"between": [9, 1]}}}, "query"),
        ("POST /retrieve", {"query": {"price": {"any_of": [1] * 101}}}, "query.price"),
        ("POST /retrieve", {"queries": [{"price": "1", "mass": "1 g"}] * 501}, "queries"),
        ("POST /retrieve", {"query": QUERY, "k": 1001}, "k"),
        ("POST /retrieve", {"queries": [QUERY] * 1001}, "queries"),
        ("POST /retrieve", {"queries": [QUERY] * 101, "k": 1000}, "k"),
        ("POST /retrieve", {"query": QUERY, "k": 201, "explain": True}, "k"),
        ("POST /retrieve", {"query": QUERY, "where": "__import__('os')"}, "where"),
        ("POST /retrieve", {"query": QUERY, "where": "prize < 1"}, "where"),
        ("POST /retrieve", {"query": QUERY, "weights": {"prize": 1}}, "weights"),
        ("POST /retrieve", {"query": QUERY, "measure": "other.json"}, "measure"),
        ("PUT /cases/x", {"price": "1..2"}, "price"),
        ("PUT /cases/x", [1], "body"),
        (f"PUT /cases/{'x' * 201}", {"price": 1}, "label"),
        ("POST /feedback", {"query": QUERY}, "body"),
        ("POST /feedback", {"query": QUERY, "ranking": ["001", "nothing"]}, "ranking"),
        ("POST /feedback", {"query": QUERY, "ranking": ["001", ["001"]]}, "ranking"),
        ("POST /feedback", {"query": QUERY, "ranking": ["001", 1.5]}, "ranking[1]"),
        ("POST /feedback", {"query_case": "", "ranking": ["001", "002"]}, "query_case"),
        ("POST /corrections", {"attribute": "price", "weight": 2}, "weight"),
    ],
)
def test_bad_input_is_refused_by_its_field(server, route, body, field):
    refused = server.ask(route, body, 422)
    assert refused["field"] == field and refused["detail"].startswith(f"{field}: ")


@pytest.mark.parametrize(
    "text",
    [
        "{",
        '{"query": {"price": NaN}}',
        '{"query": {"price": 1e999}}',
        "[" * 9999,
        r'{"query": {"colour": "\ud800"}}',
        '{"query": {"price": 1%s}}' % ("0" * 400),
    ],
    ids=range(6),
)
def test_what_is_not_json_or_not_finite_is_refused(server, text):
    assert server.client.post("/retrieve", content=text).status_code == 422


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(-1e308, 1e308) | st.text(max_size=9)
VALUES = st.recursive(
    LEAVES | st.sampled_from(["001", "1..", "2024-02-30", "0001-01-01T00:00+05:00", "1|2"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["any_of", "between"]), st.lists(inner, max_size=2))
    ),
    max_leaves=4,
)


@settings(max_examples=30)
@given(st.dictionaries(st.sampled_from([*CASES, "note"]), VALUES, min_size=1, max_size=2))
def test_no_value_breaks_the_server(server, values):
    for route, body in {
        "/retrieve": {"query": values, "k": 1, "explain": True},
        "/feedback": {"query": values, "none_fits": ["001"], "cases": {"001": {"price": 1}}},
    }.items():
        assert server.client.post(route, json=body).status_code in (200, 422)
    if (put := server.client.put("/cases/odd", json=values)).status_code != 422:
        assert server.ask("GET /cases/odd") == put.json()
        server.ask("DELETE /cases/odd")


def test_what_the_store_cannot_do_is_said(server):
    assert "same or different" in server.ask("POST /match", {"query": QUERY}, 409)["detail"]
    assert "classifier" in server.ask("POST /predict", {"query": QUERY}, 409)["detail"]
    server.ask("PUT /live", {"measure": 9}, 404)


def test_openapi_has_the_attributes_own_names_and_types(server):
    document = server.ask("GET /openapi.json")
    schemas = document["components"]["schemas"]
    assert {"$ref": "#/components/schemas/Query"} in schemas["Retrieval"]["properties"]["query"][
        "anyOf"
    ]
    for name in ("Query", "Case"):
        found = schemas[name]["properties"]
        types = [entry["anyOf"][0]["type"] for entry in found.values()]
        assert list(found) == [*CASES, "note"] and found["mass"]["description"] == "number, in kg"
        assert types == ["number", "string", "number", "string", "number", "string"]
    assert "/components/schemas/Case" in str(
        document["paths"]["/cases/{label}"]["put"]["requestBody"]
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.test"}, 403),
        ({"Host": "127.0.0.1.elsewhere.test"}, 403),
        ({"Host": "localhost@elsewhere.test"}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "shop.test", "Origin": "https://shop.test"}, 200),
    ],
)
def test_only_its_own_host_and_origin_are_served(server, headers, status):
    server.ask("POST /retrieve", {"query": QUERY}, status, headers=headers)
    server.ask("GET /health", status=status, headers=headers)


def test_each_route_needs_its_token(server):
    for_queries = {"/retrieve", "/match", "/predict", "/form", "/questions", "/teaching"}
    for path, methods in server.ask("GET /openapi.json")["paths"].items():
        for method in methods:
            url = path.format(label="x", receipt="x", number=9)
            wrong, asking = (
                server.client.request(method, url, content="[]", headers=bearer(token)).status_code
                for token in (TOKEN[:-1], QUERY_TOKEN)
            )
            allowed = (
                path in for_queries or "feedback" in path or (method, url) == ("get", "/cases/x")
            )
            assert wrong == (200 if path == "/health" else 401), url
            assert (asking != 403) == (allowed or path == "/health"), url
    assert httpx.get(server.url, trust_env=False).status_code == 200  # the page asks for one


def test_a_body_past_the_limit_is_refused_however_it_is_sent(server):
    blanks = b" " * 2**20
    for content in (9 * blanks, iter(9 * [blanks])):
        assert server.client.post("/retrieve", content=content).status_code == 413


def test_a_public_address_is_refused_without_a_token(tmp_path, monkeypatch):
    monkeypatch.delenv("SIMLEARN_TOKEN", raising=False)
    command = ("serve", "--store", tmp_path / "s.db")
    assert "SIMLEARN_TOKEN" in refusal(*command, "--host", "0.0.0.0")
    assert "SIMLEARN_TOKEN" in refusal(*command, "--allow-host", "shop.test")
    assert "16 or more" in refusal(*command, "--token", "short")
    assert "differ" in refusal(*command, "--token", TOKEN, "--query-token", TOKEN)
    public = Access("0.0.0.0", TOKEN)
    assert public.knows("192.0.2.7:8000") and not public.knows("elsewhere.test")
    assert not Access().knows("192.0.2.7:8000")
