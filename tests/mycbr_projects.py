"""Building myCBR projects, and a plain scorer of them that shares no code with simlearn.

The scorer follows myCBR 3.3's rules, its fault included: on loading, Float and Double curves lose
every point with |x| ≥ max − min, and they score −1 beyond the last point left.
"""

import math
import zipfile
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np

HEAD = '<?xml version="1.0" encoding="ISO-8859-1"?>\n'


def pack(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for ending, text in members.items():
            archive.writestr(f"p.{ending}", text.encode("latin-1"))
    return path


def project(path, attributes, cases=(), weights=(), total="WEIGHTED_SUM", special="", more=""):
    """`attributes` maps names to descriptions. A weight of None makes an attribute inactive."""
    weights = {name: number for number, name in enumerate(attributes, 1)} | dict(weights)
    entries = "".join(
        f'<entry name="{name}" active="{str(weight is not None).lower()}" fct="f" '
        f'weight="{5 if weight is None else weight}"/>'
        for name, weight in weights.items()
    )
    descriptions = "".join(
        f'<desc name="{name}" {rest}</desc>' for name, rest in attributes.items()
    )
    model = (
        f'<svs><fct name="default function" type="Symbol" symm="true">{special}</fct></svs>'
        f'<model><concept name="Car">{descriptions}'
        f'<amalgam name="all" type="{total}" active="true">{entries}</amalgam>{more}'
        "</concept></model>"
    )
    instances = "".join(
        f'<instance id="c{row}">'
        + "".join(f'<att name="{name}" value="{value}"/>' for name, value in case.items())
        + "</instance>"
        for row, case in enumerate(cases)
    )
    listed = "".join(f'<case name="c{row}"/>' for row in range(len(cases)))
    base = f'<instances name="Car">{instances}</instances><cb name="cb">{listed}</cb>'
    return pack(
        path, myCBR=f"{HEAD}<Project>{model}</Project>", myCB=f"{HEAD}<Project>{base}</Project>"
    )


def drawn(points, least=0, most=100, kind="Double", mode="DIFFERENCE"):
    inner = "".join(f'<point x="{x}" y="{y}"/>' for x, y in points.items())
    return (
        f'type="{kind}" min="{least}" max="{most}" mult="false">'
        f'<fct name="f" type="Advanced{kind}" mode="{mode}" symm="false">{inner}</fct>'
    )


def simple(left, right, least=0, most=100, kind="Float", mode="DIFFERENCE"):
    return (
        f'type="{kind}" min="{least}" max="{most}" mult="false"><fct name="f" type="{kind}" '
        f'ltype="{left[0]}" lparam="{left[1]}" rtype="{right[0]}" rparam="{right[1]}" '
        f'mode="{mode}" symm="false"/>'
    )


def cells(*entries):
    return "".join(f'<qsym name="{q}"><csym name="{c}" sim="{s}"/></qsym>' for q, c, s in entries)


def table(symbols, *entries, symm="false", kind="Symbol", matching=None):
    declared = "".join(f'<symbol value="{symbol}"/>' for symbol in symbols)
    how = 'mt="{}" r="{}" t="{}"'.format(*matching.split()) if matching else ""
    return (
        f'type="Symbol" mult="{str(bool(matching)).lower()}">{declared}'
        f'<fct name="f" type="{kind}" symm="{symm}" {how}>{cells(*entries)}</fct>'
    )


def taxonomy(top, *nodes, inner="INNER_NODES_ANY"):
    declared = "".join(f'<symbol value="{node[0]}"/>' for node in nodes)
    tree = "".join(f'<node name="{n}" sim="{s}" parent="{p}"/>' for n, s, p in nodes)
    return (
        f'type="Symbol" mult="false">{declared}<fct name="f" type="Taxonomy" qconfig="{inner}" '
        f'cconfig="{inner}" top="{top}" sim="0.1" symm="true">{tree}</fct>'
    )


def string(config):
    return f'type="String" mult="false"><fct name="f" type="String" config="{config}" n="3"/>'


class PlainMyCBR:
    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            roots = {
                name.rpartition(".")[2]: ElementTree.fromstring(archive.read(name))
                for name in archive.namelist()
            }
        self.model = roots["myCBR"]
        self.attributes = {desc.get("name"): desc for desc in self.model.iter("desc")}
        self.total = self.model.find(".//amalgam[@active='true']")
        self.cases = {
            instance.get("id"): {att.get("name"): att.get("value") for att in instance}
            for instance in roots["myCB"].iter("instance")
        }

    def scores(self, queries=None):
        cases = list(self.cases.values())
        return np.array([[self.score(query, case) for case in cases] for query in queries or cases])

    def score(self, query, case):
        euclidean, above, below = self.total.get("type") == "EUCLIDEAN", 0, 0
        for entry in self.total:
            name, weight = entry.get("name"), float(entry.get("weight"))
            active = entry.get("active") == "true"
            below += weight * (active or euclidean)
            if active:
                desc = self.attributes[name]
                function = desc.find(f"fct[@name='{entry.get('fct')}']")
                local = self.local(desc, function, query.get(name), case.get(name))
                above += weight * local ** (2 if euclidean else 1)
        return math.sqrt(above / below) if euclidean else above / below

    def local(self, desc, function, query, case):
        states = _state(desc, query), _state(desc, case)
        if states != ("_others_", "_others_"):
            return _cell(self.model.find("svs/fct"), *states)
        if function.get("config") in ("NGRAM", "LEVENSHTEIN"):
            return _strings(function, query, case)
        compare = _common_ancestor if function.get("type") == "Taxonomy" else _cell
        if desc.get("mult") == "true":
            return _multiple(function, compare, query.split(";"), case.split(";"))
        if desc.get("min") is None:
            return compare(function, query, case)
        span, query, case = (
            float(desc.get("max")) - float(desc.get("min")),
            *map(float, (query, case)),
        )
        x = case / query if function.get("mode") == "QUOTIENT" else case - query
        return (_curve if function.get("type").startswith("Advanced") else _shape)(
            function, x, span
        )


def _state(desc, value):
    if value in (None, "_undefined_", "_unknown_"):
        return value or "_undefined_"
    if desc.get("min") is not None:
        valid = float(desc.get("min")) <= float(value) <= float(desc.get("max"))
    else:
        items = value.split(";") if desc.get("mult") == "true" else [value]
        valid = desc.get("type") == "String" or set(items) <= {s.get("value") for s in desc}
    return "_others_" if valid else "_unknown_"


def _multiple(function, compare, asked, offered):
    matching = function.get("mt")
    if matching == "PARTNER_CASE" or (matching == "PARTNER_MAX" and len(offered) > len(asked)):
        asked, offered = offered, asked
    scores = np.array([[compare(function, one, other) for other in offered] for one in asked])
    if matching in ("BEST_MATCH", "WORST_MATCH"):
        return scores.max() if matching == "BEST_MATCH" else scores.min()
    return {"MAX": max, "MIN": min, "AVG": np.mean}[function.get("t")](scores.max(axis=1))


def _strings(function, query, case):
    if function.get("config") == "NGRAM":
        n = int(function.get("n"))
        one, other = ({t[i : i + n] for i in range(len(t) - n + 1)} for t in (query, case))
        return len(one & other) / len(one | other)
    row = list(range(len(case) + 1))
    for i, letter in enumerate(query, 1):
        above, row = row, [i]
        for j, theirs in enumerate(case):
            row.append(min(row[-1] + 1, above[j + 1] + 1, above[j] + (letter != theirs)))
    return 1 - row[-1] / max(len(query), len(case))


def _cell(function, query, case):
    found = float(query == case)
    for row in function:
        for cell in row:
            pair = row.get("name"), cell.get("name")
            if pair == (query, case) or (function.get("symm") == "true" and pair == (case, query)):
                found = float(cell.get("sim"))
    return found


def _common_ancestor(function, query, case):
    parent = {node.get("name"): node.get("parent") for node in function}
    value = {node.get("name"): node.get("sim") for node in function}

    def line(node):
        return [node, *line(parent[node])] if node in parent else [node]

    common = next(node for node in line(query) if node in line(case))
    return 1.0 if common in (query, case) else float(value.get(common, function.get("sim")))


def _curve(function, x, span):
    points = {float(point.get("x")): float(point.get("y")) for point in function}
    if function.get("type") == "AdvancedInteger":
        points = {-span: 0, 0: 1, span: 0} | points
    else:
        points = {at: y for at, y in points.items() if abs(at) < span}
    for (x0, y0), (x1, y1) in pairwise(sorted(points.items())):
        if x0 <= x < x1:
            slope = (y1 - y0) / (x1 - x0)
            y = slope * x + (y0 - slope * x0)
            return y if y <= 1 else -1
    return points.get(x, -1)


def _shape(function, x, span):
    if x == 0:
        return 1.0
    side = "l" if x < 0 else "r"
    kind, parameter = function.get(f"{side}type"), float(function.get(f"{side}param"))
    if kind == "CONSTANT":
        return parameter
    if kind == "POLYNOMIAL_WITH":
        return (1 - abs(x) / span) ** parameter
    if kind == "STEP_AT":
        return float(abs(x) <= abs(parameter))
    return 1 / (1 + math.exp((abs(x) - abs(parameter)) * 100 / span))
