"""Findings for people: one message for each cause, however many nodes, networks and rails it strikes.

Findings are grouped by their fields, and then by their texts, because many are ssh's, a node's or the API server's own
and have no type. That only lays the report out: it prints the words that differ, and no verdict depends on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ..findings import Finding, in_order, join_names
from .diff import without_numbers


def by_cause(findings: Iterable[Finding], fails: bool, limit: int) -> list[str]:
    """Returns the messages, each with up to `limit` subjects. Of those that differ only in values, one is spelt out."""
    rails: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for finding in in_order(finding for finding in findings if finding.fails == fails):
        rails[finding.subject, finding.cause][finding.scope].add(finding.rail)

    alike: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (subject, cause), by_scope in rails.items():
        places = "; ".join(filter(None, (_place(scope, found - {""}) for scope, found in sorted(by_scope.items()))))
        message = f"{places}: {cause}" if places else cause
        name = _name(subject)
        alike[(_pattern(message, name if name in message else None), *sorted(by_scope))][message].append(subject)
    return [_as_one(variants, limit) for variants in alike.values()]


@lru_cache(maxsize=256)
def _pattern(message: str, name: str | None) -> str:
    """Returns the message without the subject's name and other values. A whole fleet may share one."""
    return without_numbers(" ".join("#" if _bare(word) == name else word for word in message.split()))


def _place(scope: str, rails: set[str]) -> str:
    named = f"Rail{'s' if len(rails) > 1 else ''} {join_names(rails, len(rails))}" if rails else ""
    return ": ".join(filter(None, (scope, named)))


def _as_one(variants: dict[str, list[str]], limit: int) -> str:
    (first, subjects), *others = variants.items()
    text = f"{join_names(subjects, limit)}: {first}"
    if not others:
        return text
    rest = [join_names(names, limit) + _own_words(message, first, names) for message, names in others[:limit]]
    unnamed = {name for _message, names in others[limit:] for name in names}
    more = [f"and {len(unnamed)} more"] if unnamed else []
    return f"{text.rstrip('. ')}. Likewise: {'; '.join(rest + more)}."


def _own_words(message: str, model: str, subjects: list[str]) -> str:
    """Returns in brackets the words that differ from the model's, unless they only repeat the subject's name."""
    pairs = zip(message.split(), model.split(), strict=True)
    words = list(dict.fromkeys(_bare(word) for word, other in pairs if word != other))
    return "" if words == [_name(subject) for subject in subjects] else f" ({', '.join(words)})"


def _name(subject: str) -> str:
    return subject.partition(" ")[2]


def _bare(word: str) -> str:
    return word.strip(".,:;()\"'")
