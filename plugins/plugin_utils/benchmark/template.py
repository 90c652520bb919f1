"""The part of Go's text/template that job specs use. Anything else is refused by name and line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ...module_utils.common import plural
from ..engine.findings import Refusal, join_names
from .sweep import HOW_TO_DEFINE

MAX_DEPTH, MAX_STEPS, MAX_OUTPUT = 20, 100_000, 1 << 20
# Each function, with its least and greatest number of arguments.
FUNCTIONS = {"index": (2, 2), "len": (1, 1), "not": (1, 1), "ne": (2, 2), "eq": (2, 99), "and": (1, 99), "or": (1, 99)}
SUPPORTED = f"Supported are .name, $.name, if, else, range, end and the functions {', '.join(FUNCTIONS)}."

_QUOTED = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(rf'\{{\{{(-\s)?(/\*.*?\*/|(?:{_QUOTED}|[^"`])*?)(\s-)?\}}\}}', re.DOTALL)
_TOKEN = re.compile(rf'{_QUOTED}|[()|]|[^\s()|"`]+', re.DOTALL)
_FIELD = re.compile(r"\$?\.[A-Za-z_]\w*|[.$]")
_SPACE = " \t\r\n"


@dataclass(frozen=True)
class _Literal:
    value: Any


@dataclass(frozen=True)
class _Undefined:
    name: str


@dataclass
class _Action:
    line: int
    keyword: str
    # A field's name, a literal, or a list of a function's name and its arguments.
    expression: Any
    body: list[str | _Action] = field(default_factory=list)
    otherwise: list[str | _Action] = field(default_factory=list)


class _MistakeError(Exception):
    pass


def render(text: str, variables: Mapping[str, Any], origin: str) -> str:
    """`origin` is the field that holds the template."""
    output, size = [], 0
    for piece in _run(_parse(text, origin), variables, variables, origin):
        output.append(piece)
        size += len(piece)
        if size > MAX_OUTPUT or len(output) > MAX_STEPS:
            raise Refusal(f"{origin} expands to more than {MAX_OUTPUT >> 20} MiB or {MAX_STEPS} steps. Simplify it.")
    return "".join(output)


def _pieces(text: str, origin: str) -> Iterator[str | tuple[int, list[str]]]:
    position, trim = 0, False
    while (start := text.find("{{", position)) >= 0:
        line, found = text.count("\n", 0, start) + 1, _ACTION.match(text, start)
        if not found:
            raise Refusal(f"{origin}, line {line}: an action or a quote in it is not closed. Close it.")
        before = text[position:start].lstrip(_SPACE if trim else "")
        yield before.rstrip(_SPACE if found[1] else "")
        if not found[2].startswith("/*"):
            yield line, _TOKEN.findall(found[2])
        position, trim = found.end(), bool(found[3])
    yield text[position:].lstrip(_SPACE if trim else "")


@lru_cache(maxsize=64)
def _parse(text: str, origin: str) -> list[str | _Action]:
    top: list[str | _Action] = []
    # For each open block: the action that an `else` would belong to, and the list that is being filled.
    opened: list[tuple[_Action, list[str | _Action]]] = []
    for piece in _pieces(text, origin):
        into = opened[-1][1] if opened else top
        if isinstance(piece, str):
            into.append(piece)
            continue
        try:
            _add_action(*piece, into, opened)
        except (_MistakeError, RecursionError) as mistake:
            raise Refusal(f"{origin}, line {piece[0]}: {mistake}") from None
    if opened:
        raise Refusal(f"{origin}, line {opened[-1][0].line}: this {opened[-1][0].keyword} has no end. Add one.")
    return top


def _add_action(
    line: int, tokens: list[str], into: list[str | _Action], opened: list[tuple[_Action, list[str | _Action]]]
) -> None:
    keyword = tokens[0] if tokens else ""
    if keyword in ("else", "end") and (not opened or (keyword == "else" and into is opened[-1][0].otherwise)):
        raise _MistakeError(f"this {keyword} belongs to no if or range. Remove it.")
    if tokens == ["end"]:
        opened.pop()
    elif keyword == "else" and tokens[1:2] in ([], ["if"]):
        block = opened.pop()[0]
        if tokens[1:]:
            _add_action(line, tokens[1:], block.otherwise, opened)
        else:
            opened.append((block, block.otherwise))
    elif keyword in ("if", "range"):
        action = _Action(line, keyword, _command(tokens[1:]))
        into.append(action)
        opened.append((action, action.body))
        if len(opened) > MAX_DEPTH:
            raise _MistakeError(f"blocks nest deeper than {MAX_DEPTH} levels. Simplify them.")
    else:
        into.append(_Action(line, "print", _command(tokens)))


def _command(tokens: list[str]) -> Any:
    levels: list[list[Any]] = [[]]
    for token in tokens:
        if token == "(" and len(levels) < MAX_DEPTH:
            levels.append([])
        elif token == ")" and len(levels) > 1:
            inner = _call(levels.pop())
            levels[-1].append(inner)
        else:
            levels[-1].append(token if token in FUNCTIONS and not levels[-1] else _operand(token))
    if len(levels) > 1:
        raise _MistakeError("a parenthesis is not closed. Close it.")
    return _call(levels[0])


def _call(words: list[Any]) -> Any:
    if words and isinstance(words[0], str) and words[0] in FUNCTIONS:
        least, most = FUNCTIONS[words[0]]
        if not least <= len(words) - 1 <= most:
            raise _MistakeError(f"{words[0]} cannot take {plural(len(words) - 1, 'argument')}. Give it {least}.")
        return words
    if len(words) != 1:
        raise _MistakeError(f"expected one value, or a function and its arguments. {SUPPORTED}")
    return words[0]


def _operand(token: str) -> Any:
    if _FIELD.fullmatch(token):
        return token
    if token.startswith("`"):
        return _Literal(token[1:-1])
    if re.fullmatch(r'".*"|true|false|0|[1-9][0-9]{0,17}', token):
        try:
            return _Literal(json.loads(token, strict=False))
        except ValueError:
            pass
    raise _MistakeError(f"{'the pipe |' if token == '|' else token} is not supported. {SUPPORTED}")


def _run(nodes: list[str | _Action], dot: Any, root: Mapping[str, Any], origin: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, str):
            yield node
            continue
        try:
            value = _evaluate(node.expression, dot, root)
            if node.keyword == "print":
                yield _text(_defined(value, root))
            elif node.keyword == "if":
                yield from _run(node.body if _is_true(value) else node.otherwise, dot, root, origin)
            else:
                for item in _as_list(_defined(value, root), "range"):
                    yield from _run(node.body, item, root, origin)
        except _MistakeError as mistake:
            raise Refusal(f"{origin}, line {node.line}: {mistake}") from None


def _evaluate(expression: Any, dot: Any, root: Mapping[str, Any]) -> Any:
    if isinstance(expression, _Literal):
        return expression.value
    if isinstance(expression, str):
        scope, name = root if expression.startswith("$") else dot, expression.lstrip("$.")
        if name and scope is not root:
            raise _MistakeError(f"inside range, the dot is the item. Write $.{name}.")
        return root.get(name, _Undefined(name)) if name else scope
    function, *operands = expression
    if function in ("and", "or"):
        for operand in operands:
            value = _evaluate(operand, dot, root)
            if _is_true(value) == (function == "or"):
                break
        return value
    values = [_evaluate(operand, dot, root) for operand in operands]
    if function == "not":
        return not _is_true(values[0])
    return _apply(function, *(_defined(value, root) for value in values))


def _apply(function: str, first: Any, *rest: Any) -> Any:
    if function == "len":
        return len(first.encode() if isinstance(first, str) else _as_list(first, "len"))
    if function == "index":
        if isinstance(first, Mapping) and isinstance(rest[0], str):
            return first.get(rest[0], _Undefined(rest[0]))
        if not isinstance(rest[0], int) or rest[0] >= len(_as_list(first, "index")):
            raise _MistakeError(f"{_text(first)} has no item {rest[0]!r}. Items count from 0.")
        return first[rest[0]]
    if isinstance(first, list) or any(type(other) is not type(first) for other in rest):
        raise _MistakeError(f"{function} cannot compare {first!r} with {rest[-1]!r}. Values are text: quote numbers.")
    return (first in rest) == (function == "eq")


def _as_list(value: Any, function: str) -> list[Any]:
    if not isinstance(value, list):
        raise _MistakeError(f"{function} needs a list, and {value!r} is none. Separate a value's items with ';'.")
    return value


def _defined(value: Any, root: Mapping[str, Any]) -> Any:
    if isinstance(value, _Undefined):
        fix = HOW_TO_DEFINE.get(value.name, f"Add it to iterationSpec, which has: {join_names(root) or 'none'}.")
        raise _MistakeError(f".{value.name} is not defined. {fix}")
    return value


def _is_true(value: Any) -> bool:
    return not isinstance(value, _Undefined) and bool(value)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        raise _MistakeError("the dot alone is all variables. Name one.")
    if isinstance(value, list):
        return f"[{' '.join(value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
