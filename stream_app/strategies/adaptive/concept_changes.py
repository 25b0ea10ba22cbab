"""What the default strategy does at an alarm: it wakes a concept or starts one, and reports that."""

from stream_app.core.compiled import Record
from stream_app.core.strategy import Change
from stream_app.settings.strategies.adaptive import AdaptiveSettings
from stream_app.strategies.adaptive.concepts.vote import BLOCKS, VOTE_BLOCK
from stream_app.strategies.adaptive.examples import KEPT_IN_FULL
from stream_app.strategies.adaptive.model import AdaptiveModel
from stream_app.strategies.alarms.error_cusum import DRIFT, clear_evidence, rise_of
from stream_app.strategies.alarms.reporter import Reporter

SAME_CHANGE_LABELS = 30  # a change this soon after the last is the same one: more hide a real second change
COMPARED_EXAMPLES = 256  # before a change, to say what moved
LEAST_RISE_EVIDENCE = 0.3  # of the threshold. With less, a better concept has woken though nothing got worse.


def with_new_concept(model: AdaptiveModel, max_concepts: int, seed: int) -> tuple[AdaptiveModel, int]:
    """Also returns its ensemble index."""
    pool, index = model.pool.with_new_concept(model.ensembles.progress["learned"], model.examples.total, max_concepts)
    ensembles = model.ensembles.with_new_ensemble(index, (seed + int(pool.state["created"][0]) * 0x1234567) % 2**64)
    return model._replace(pool=pool, ensembles=ensembles), index


def follow_labels(
    model: AdaptiveModel,
    reporter: Reporter,
    index: int,
    step: Record,
    verdict: int,
    settings: AdaptiveSettings,
    seed: int,
) -> tuple[AdaptiveModel, list[Change]]:
    """The active concept's errors have risen, or a sleeping one has outdone it."""
    pool, examples, learned = model.pool, model.examples, model.ensembles.progress["learned"]
    old, old_id, served_id = int(pool.state["active"][0]), pool.id_of("active"), pool.id_of("serving")
    rise, woken = rise_of(pool.cusums[old]), pool.fittest_sleeper()
    has_risen = verdict == DRIFT or rise.evidence >= LEAST_RISE_EVIDENCE * pool.error_threshold
    active_for = examples.total - int(pool.concepts["left_at"].max())
    window = rise.labels if verdict == DRIFT else int(pool.concepts["log_ratio_labels"][woken])
    window = min(window, KEPT_IN_FULL // 2, max(1, active_for))
    first = examples.total - window
    before, after = examples.entries(first - COMPARED_EXAMPLES, first), examples.entries(first, examples.total)
    clear_evidence(pool.cusums[old])
    if woken and not has_risen and pool.concepts["left_at"][old] == 0 and learned[old] <= learned[woken]:
        pool.vacate(old, woken)  # a young concept has turned out to be an old one
    else:
        pool.put_to_sleep(old, first, learned, woken)
    model, new = (model, woken) if woken else with_new_concept(model, settings.max_concepts, seed)
    model.pool.activate(new, first, int(after["position"][0]), step)
    if not has_risen or (active_for < examples.total and active_for - window < SAME_CHANGE_LABELS):
        return model, []
    new_id = model.pool.id_of("active")
    change = Change(index, "drift", "labels", old_id, new_id, "reuse" if woken else "new")
    windows = examples.log, before, after
    return model, reporter.from_labels(change, rise, *windows, model.sampler, must_tell=served_id != new_id)


def follow_inputs(model: AdaptiveModel, reporter: Reporter, index: int, is_vote: bool) -> list[Change]:
    """The inputs have shifted, or have voted for another concept."""
    pool, state, serving = model.pool, model.pool.state[0], model.pool.id_of("serving")
    if not is_vote:
        change = Change(index, "drift", "inputs", serving, serving)
        return reporter.from_inputs(change, model.inputs.shifted(), model.sampler, must_tell=False)
    blocks = int(pool.profiles.votes["pending"][state["serving"], BLOCKS])
    shift = model.inputs.shift_of_last(VOTE_BLOCK * blocks)
    state["voted_at"], state["contrary_labels"] = shift.began_position, 0
    change = Change(index, "drift", "inputs", int(state["voted_against"]), serving, "reuse")
    return reporter.from_inputs(change, shift, model.sampler, must_tell=True)
