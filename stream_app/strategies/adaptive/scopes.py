"""Runs the registered members of each scope in turn, as straight-line code that the compiler can inline."""

from collections.abc import Callable, Iterable
from typing import Any

from stream_app.core.compiled import part
from stream_app.errors import SettingsError
from stream_app.strategies.adaptive.blend import clip_logits
from stream_app.strategies.adaptive.member import Prior, Priors, Query, Update
from stream_app.strategies.adaptive.members import MEMBERS

# The blend's inputs, as `scope.member`: the generalist's, the serving concept's, then the context's.
BLEND_PRIORS: dict[str, Prior] = {
    f"{scope}.{name}": prior
    for scope in Priors._fields
    for name, kind in MEMBERS.items()
    if (prior := getattr(kind.priors(), scope))
}
BLEND_INPUTS = len(BLEND_PRIORS)
GENERALIST_INPUTS, CONCEPT_INPUTS = (
    sum(name.startswith(scope) for name in BLEND_PRIORS) for scope in ("generalist.", "concept.")
)


def absent_bits(names: Iterable[str], others: tuple[str, ...]) -> int:
    """A bit for each member that `strategy.without` leaves out. It may also name the `others`."""
    if unknown := sorted(set(names) - {*MEMBERS, *others}):
        known = ", ".join([*MEMBERS, *others])
        raise SettingsError(f"strategy.without: {unknown[0]!r} is no member. There are: {known}.")
    return sum(1 << index for index, name in enumerate(MEMBERS) if name in names)


@part
def _nothing(*arguments: Any) -> None:
    pass


def _predicting(index: int, method: Any, in_generalist: bool, in_concepts: bool, rest: Any) -> Callable[..., None]:
    @part
    def predict(members: Any, absent: int, query: Query, classes: int, at: int) -> None:
        if in_concepts if query.ensemble else in_generalist:
            if not absent >> index & 1:
                logits = query.logits[at, :classes]
                method(members[index], query, logits)
                clip_logits(logits)
            at += 1
        rest(members, absent, query, classes, at)

    return predict


def _learning(index: int, method: Any, in_generalist: bool, in_concepts: bool, rest: Any) -> Callable[..., None]:
    @part
    def learn(members: Any, absent: int, update: Update) -> None:
        if (in_concepts if update.ensemble else in_generalist) and not absent >> index & 1:
            method(members[index], update)
        rest(members, absent, update)

    return learn


def _chained(link: Any, method: str, at_generalist: str, at_concepts: str) -> Callable[..., None]:
    chain = _nothing
    for index, kind in reversed(list(enumerate(MEMBERS.values()))):
        scopes = [getattr(kind.priors(), scope) is not None for scope in (at_generalist, at_concepts)]
        if any(scopes):
            chain = link(index, getattr(kind, method), *scopes, chain)
    return chain


# (members, absent, query, classes, at): fills `query.logits` from row `at` on, where it must be zero.
predict_ensemble = _chained(_predicting, "predict_logits", "generalist", "concept")
predict_context = _chained(_predicting, "predict_logits", "context", "context")
# (members, absent, update)
learn_ensemble = _chained(_learning, "learn", "generalist", "concept")
learn_context = _chained(_learning, "learn", "context", "context")
