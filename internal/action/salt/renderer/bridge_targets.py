"""Runs a master's matcher over what bridge knows of hosts."""

import contextlib
import functools
import itertools
import json
import signal
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import bridge_hooks as hooks
import salt.utils.minions
from bridge_faults import RenderError, logged_errors

CPU_SECONDS = 10  # for one request, since a host can send any regex
MAX_GUESSES = 8  # the unknown terms for which each combination of answers is tried


class Refusal(BaseException):
    """Passes through check_minions, which takes any Exception for no match."""


class Term(NamedTuple):
    """A part of a target that looks at grains or pillar."""

    read: str  # such as grains:os
    holds: "set[str]"
    unknown: "set[str]"


class Cache(dict):  # type: ignore[type-arg]
    """Grains or pillar by minion, in the form of a master's cache."""

    def list(self, _bank: str) -> Any:
        return [*self]

    def fetch(self, bank: str, key: str) -> Any:
        if bank.startswith("minions/"):  # before Salt 3008
            return dict.fromkeys(("grains", "pillar"), self[bank.partition("/")[2]])
        return self[key]


class Matcher(salt.utils.minions.CkMinions):  # type: ignore[misc]
    """Salt's matcher, with no keys and no cache on disk.

    data(name, read) gives a mapping that has the read's key, or None if that is unknown.
    """

    registry = None  # there are no resources

    def __init__(
        self, nodegroups: Any, names: "list[str]", data: "Callable[[str, str], Any]"
    ) -> None:
        self.opts = {"nodegroups": nodegroups, "minion_data_cache": True}
        self.names, self.data = names, data
        self.key = types.SimpleNamespace(ACC="minions", glob_match=self._glob_match)
        self.terms: dict[str, Term] = {}
        self.assumed: set[str] = set()  # the terms that hold wherever they are unknown

    def _glob_match(self, pattern: str) -> Any:
        keys = types.SimpleNamespace(list_keys=lambda: {"minions": self.names})
        return hooks.find("salt.key.Key").glob_match(keys, pattern)

    def _pki_minions(self) -> Any:
        return set(self.names)

    def _term(self, read: str, text: str, check: Any) -> Any:
        if text not in self.terms:
            found = {name: self.data(name, read) for name in self.names}
            self.cache = Cache({k: v for k, v in found.items() if v is not None})
            unknown = found.keys() - self.cache.keys()
            self.terms[text] = Term(read, set(check()["minions"]), unknown)
        term = self.terms[text]
        assumed = term.unknown if text in self.assumed else ()
        return {"minions": [*term.holds, *assumed], "missing": []}

    def _check_cache_minions(
        self, expr: str, delimiter: str, _greedy: bool, source: str, **how: Any
    ) -> Any:
        how.pop("minions", None)
        check = super()._check_cache_minions
        check = functools.partial(check, expr, delimiter, False, source, **how)
        read = f"{source}:{expr.split(delimiter)[0]}"
        return self._term(read, repr((source, expr, delimiter, how)), check)

    def _check_ipcidr_minions(self, expr: str, *_: Any, **__: Any) -> Any:
        check = functools.partial(super()._check_ipcidr_minions, expr, False)
        return self._term("grains:ipv6" if ":" in expr else "grains:ipv4", expr, check)

    def _augment_with_resources(self, names: Any) -> Any:
        return names

    def _augment_grain_match_with_resource_grains(self, *_: Any, **__: Any) -> None:
        pass

    def _all_minions(self, *_: Any, **__: Any) -> NoReturn:
        """Salt calls this for R@."""
        raise Refusal("range or resources; use a nodegroup or G@bridge:groups:NAME")

    _check_resource_minions = _check_managing_minion_minions = _all_minions

    def decide(self, tgt: Any, kind: str) -> "tuple[set[str], dict[str, str]]":
        """Returns the hosts that match, and for each that may, the read that decides."""

        def assuming(terms: "frozenset[str]") -> "set[str]":
            self.assumed = set(terms)
            return set(self.check_minions(tgt, kind, greedy=False)["minions"])

        outcomes = {frozenset[str](): assuming(frozenset())}
        open_terms = [text for text, term in self.terms.items() if term.unknown]
        guessed = open_terms[:MAX_GUESSES]
        for count in range(1, len(guessed) + 1):
            for terms in map(frozenset, itertools.combinations(guessed, count)):
                outcomes[terms] = assuming(terms)
        undecided: dict[str, str] = {}
        for text in reversed(open_terms):
            depend = self.terms[text].unknown
            if text in guessed:
                changes = (v ^ outcomes[k | {text}] for k, v in outcomes.items())
                depend = set().union(*changes)
            undecided.update(dict.fromkeys(depend, self.terms[text].read))
        return outcomes[frozenset()] - undecided.keys(), undecided


in_hand: "list[Callable[[], Matcher]]" = []  # see only_minion


@contextlib.contextmanager
def only_minion(opts: Any, pillar: Any) -> "Iterator[None]":
    """Has Salt's matcher know only the host whose pillar is being made.

    That is enough for an ext_pillar that asks whether the host is in a nodegroup.
    It sees the trusted grains, and the pillar so far.
    """

    def data(_name: str, read: str) -> Any:
        source, _, key = read.partition(":")
        known = opts["grains"] if source == "grains" else pillar
        if key == "*":
            return dict(known.items())
        return {key: known[key]} if key in known else {}

    in_hand.append(lambda: Matcher(opts["nodegroups"], [opts["id"]], data))
    try:
        yield
    except Refusal as refusal:
        raise RenderError(f"a nodegroup has {refusal}") from None
    finally:
        in_hand.pop()


def install() -> None:
    def choosing(check: Any) -> Any:
        def check_minions(checker: Any, *args: Any, **kwargs: Any) -> Any:
            if in_hand and not isinstance(checker, Matcher):
                checker = in_hand[-1]()
            return check(checker, *args, **kwargs)

        return check_minions

    hooks.wrap("salt.utils.minions.CkMinions.check_minions", choosing)


def too_slow(*_: Any) -> NoReturn:
    raise Refusal(f"one that takes over {CPU_SECONDS} s to match; simplify it")


def match(
    tgt: Any, kind: str, nodegroups: Any, minions: "dict[str, str] | None"
) -> Any:
    """Answers package target. Each minion is a JSON object of its known reads."""
    for name in ("_pki_minions", "_check_cache_minions", "_check_ipcidr_minions"):
        hooks.find(f"salt.utils.minions.CkMinions.{name}")
    if hooks.refusal("the bastion"):
        raise RenderError(hooks.refusal("the bastion"))
    known = {name: json.loads(text) for name, text in (minions or {}).items()}
    matcher = Matcher(nodegroups, [*known], lambda name, read: known[name].get(read))
    signal.signal(signal.SIGVTALRM, too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        with logged_errors() as errors:
            matched, undecided = matcher.decide(tgt, kind)
    except Refusal as refusal:
        return {"refused": str(refusal)}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return {
        "matched": dict.fromkeys(matched, True),
        "undecided": undecided,
        "reads": sorted({term.read for term in matcher.terms.values()}),
        "invalid": errors[0] if errors else "",
    }
