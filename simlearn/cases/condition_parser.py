"""The closed grammar of conditions. Nothing in one is ever run as code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from simlearn.base.limits import check_limit
from simlearn.cases.condition_tree import COMPARISONS, Constant, Field, Node, Operation

_TESTS = {"and", "or", "not", "in", "within", "missing", "true", *COMPARISONS}
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9](?:_?[0-9])*+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
      | (?P<quoted>`(?:[^`]|``)++`)
      | (?P<word>[^\W\d](?:\w|[^\s\x00-\x7f\u2010-\u2bff])*+)
      | (?P<sign>[=!<>]=|\*\*|//|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_SYNONYMS = {"&": "and", "|": "or", "~": "not", "AND": "and", "OR": "or", "NOT": "not"}
_SYNONYMS |= {"IN": "in", "IS": "is", "true": "True", "false": "False"}
_SYNONYMS |= {"null": "None", "NULL": "None"}
_CONSTANTS = {"True": True, "False": False, "None": None}
_GAP_TESTS = {"isna": True, "isnull": True, "notna": False, "notnull": False}
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(8)
_PRECEDENCE = {
    "or": _OR,
    "and": _AND,
    **dict.fromkeys([*COMPARISONS, "in", "not", "is"], _COMPARISON),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "//", "%"], _PRODUCT),
    "**": _POWER,
}
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_LIST = "list"  # an operator that is only seen while parsing
_MOST_DIGITS_OF_AN_INTEGER = 20
_EXAMPLE = "write it like: colour == 'red' and `frame size` >= 54"
_ADVICE = {
    "=": "'=' does not give True or False; compare with '=='",
    "@": "a condition cannot read variables; write the value, or query.NAME",
    "^": "write a power as '**'",
    **dict.fromkeys("'\"`", "a quotation is not closed"),
}


@dataclass(frozen=True)
class _Token:
    kind: str  # number, text, name or end; an operator or a keyword is its own kind
    text: str


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        word = _SYNONYMS.get(match[0], match[0])
        if kind == "quoted":
            yield _Token("name", word[1:-1].replace("``", "`"))
        elif kind == "sign" or word in _PRECEDENCE or word in _CONSTANTS:
            yield _Token(word, match[0])
        else:
            yield _Token("name" if kind == "word" else kind, word)
    yield _Token("end", "")


class Parser:
    """Precedence climbing. As in pandas, `&` and `|` bind as loosely as `and` and `or`."""

    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = next(self._tokens)

    def condition(self) -> Operation:
        tree = self._expression(_OR, depth=1)
        self._expect("end")
        tree = _test(tree)
        _check_size(tree)
        return tree

    def _take(self) -> _Token:
        token = self._next
        self._next = next(self._tokens, token)
        return token

    def _accept(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._take())

    def _expect(self, kind: str) -> str:
        if self._next.kind != kind:
            _unexpected(self._next)
        return self._take().text

    def _expression(self, loosest: int, depth: int) -> Node:
        check_limit("levels of nesting in a condition", depth)
        left = self._operand(depth)
        while (precedence := _PRECEDENCE.get(self._next.kind, -1)) >= loosest:
            if precedence == _COMPARISON:
                left = self._comparisons(left, depth)
            elif precedence in (_OR, _AND):
                operator = self._next.kind
                tests = [left]
                while self._accept(operator):
                    tests.append(self._expression(precedence + 1, depth + 1))
                left = _joined(operator, tests)
            else:
                operator = self._take().kind
                right = self._expression(min(precedence + 1, _SIGN), depth + 1)
                left = _of_values(operator, left, right)
        return left

    def _comparisons(self, left: Node, depth: int) -> Node:
        """A chain such as `3 < days <= 7`."""
        tests: list[Node] = []
        while _PRECEDENCE.get(self._next.kind) == _COMPARISON:
            operator = self._take().kind
            negated = operator == "not" or (operator == "is" and self._accept("not"))
            if operator == "not":
                self._expect("in")
                operator = "in"
            right = self._expression(_SUM, depth + 1)
            test = _comparison(operator, left, right)
            tests.append(_negation(test) if negated else test)
            left = right
        return _joined("and", tests)

    def _operand(self, depth: int) -> Node:
        if self._accept("not"):
            return _negation(self._expression(_NOT, depth + 1))
        if self._accept("+"):
            return _value(self._expression(_SIGN, depth + 1))
        if self._accept("-"):
            operand = self._expression(_SIGN, depth + 1)
            if isinstance(operand, Constant) and isinstance(operand.value, int | float):
                return Constant(-operand.value)
            return _of_values("negative", operand)
        node = self._atom(depth)
        while self._accept("."):
            name = self._expect("name")
            if self._accept("("):
                node = _call(name, [node, *self._items(")", depth)])
            elif node == Field("query"):
                node = Field(name, of_query=True)
            else:
                raise ValueError(
                    f"'.{name}' is not allowed; put a name with a dot in `backticks`, "
                    "or give `where` a function to call pandas"
                )
        return node

    def _atom(self, depth: int) -> Node:
        token = self._take()
        if token.kind == "number":
            digits = token.text.replace("_", "")
            whole = digits.isdigit() and len(digits) <= _MOST_DIGITS_OF_AN_INTEGER
            return Constant(int(digits) if whole else float(digits))
        if token.kind == "text":
            text = _ESCAPE.sub(_unescaped, token.text[1:-1])
            return Constant(text if text.strip() else None)  # blank text is a gap
        if token.kind in _CONSTANTS:
            return Constant(_CONSTANTS[token.kind])
        if token.kind == "name":
            called = self._accept("(")
            return _call(token.text, self._items(")", depth)) if called else Field(token.text)
        if token.kind not in _CLOSING:
            _unexpected(token)
        items = self._items(_CLOSING[token.kind], depth)
        bracketed = token.kind == "(" and len(items) == 1
        return items[0] if bracketed else Operation(_LIST, tuple(items))

    def _items(self, closing: str, depth: int) -> list[Node]:
        items = []
        while not self._accept(closing):
            items.append(self._expression(_OR, depth + 1))
            if self._next.kind != closing:
                self._expect(",")
        return items


def _unescaped(escape: re.Match[str]) -> str:
    return escape[0].encode().decode("unicode_escape")


def _unexpected(token: _Token) -> NoReturn:
    what = "it ends too soon" if token.kind == "end" else f"{token.text[:40]!r} is not expected"
    raise ValueError(_ADVICE.get(token.kind, f"{what}; {_EXAMPLE}"))


def _check_size(tree: Operation) -> None:
    """Level by level, as a long sum is deep without any brackets."""
    level = [tree]
    depth = operations = 0
    while level:
        depth += 1
        operations += len(level)
        check_limit("levels of nesting in a condition", depth)
        check_limit("operations in a condition", operations, "list values with `in`")
        level = [child for node in level for child in node.operands if isinstance(child, Operation)]


def _is_test(node: Node) -> bool:
    return isinstance(node, Operation) and node.operator in _TESTS


def _test(node: Node) -> Operation:
    if isinstance(node, Operation) and _is_test(node):
        return node
    if isinstance(node, Field) or (isinstance(node, Constant) and isinstance(node.value, bool)):
        return Operation("true", (node,))
    raise ValueError(f"each part must give True or False; {_EXAMPLE}")


def _value(node: Node) -> Node:
    if isinstance(node, Operation) and node.operator == _LIST:
        raise ValueError("a list can only follow `in`")
    if _is_test(node):
        raise ValueError("a test is not a value; join tests with and, or and not")
    if node == Constant(None):
        raise ValueError("None is not a value; test for a gap like: price is None")
    return node


def _of_values(operator: str, *operands: Node) -> Operation:
    return Operation(operator, tuple(map(_value, operands)))


def _negation(node: Node) -> Operation:
    return Operation("not", (_test(node),))


def _joined(operator: str, nodes: list[Node]) -> Operation:
    tests = tuple(map(_test, nodes))
    return tests[0] if len(tests) == 1 else Operation(operator, tests)


def _comparison(operator: str, left: Node, right: Node) -> Operation:
    listed = isinstance(right, Operation) and right.operator == _LIST
    if operator == "!=" and (listed or right == Constant(None)):
        return _negation(_comparison("==", left, right))
    if operator in ("==", "is") and right == Constant(None):
        return _of_values("missing", left)
    truth = right.value if isinstance(right, Constant) else None
    if _is_test(left) and isinstance(truth, bool) and operator in ("==", "!="):
        return _test(left) if truth == (operator == "==") else _negation(left)
    if operator == "is":
        raise ValueError("`is` only tests for a gap, like: price is None; compare with '=='")
    if operator == "in" and isinstance(right, Field):
        return _of_values("within", left, right)
    if operator == "in" or (operator == "==" and listed):
        items = right.operands if isinstance(right, Operation) and listed else (right,)
        constants = [i for i in items if isinstance(i, Constant) and i.value is not None]
        others = [i for i in items if not isinstance(i, Constant) or i.value is None]
        tests: list[Node] = [_of_values("in", left, *constants)] if constants or not others else []
        tests += [_comparison("==", left, item) for item in others]
        return _joined("or", tests)
    return _of_values(operator, left, right)


def _call(name: str, arguments: list[Node]) -> Node:
    """A function, or a method with its object as the first argument."""
    match name, arguments:
        case "abs", [value]:
            return _of_values("abs", value)
        case "isin", [value, items]:
            return _comparison("in", value, items)
        case "between", [value, low, high]:
            return _joined("and", [_of_values(">=", value, low), _of_values("<=", value, high)])
        case _, [value] if name in _GAP_TESTS:
            missing = _of_values("missing", value)
            return missing if _GAP_TESTS[name] else _negation(missing)
    raise ValueError(
        f"this call of {name!r} is not allowed; there are only abs(x), x.isna(), x.notna(), "
        "x.isin([a, b]) and x.between(a, b)"
    )
