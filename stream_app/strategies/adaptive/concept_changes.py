"""What the default strategy does at an alarm: it wakes a concept or starts one, and reports that.

Every change of the serving concept has an event, so each event starts from the concept in which the last one ended.
"""

from dataclasses import dataclass, replace

from stream_app.core.compiled import Record
from stream_app.core.rows import Shape
from stream_app.core.strategy import Action, Change, Evidence
from stream_app.strategies.adaptive.concepts.selection import OUTDONE
from stream_app.strategies.adaptive.concepts.vote import BLOCKS, VOTE_BLOCK
from stream_app.strategies.adaptive.examples import KEPT_IN_FULL
from stream_app.strategies.adaptive.model import AdaptiveModel
from stream_app.strategies.adaptive.steps import ERRORS_ROSE, INPUTS_STOPPED, OVERRULED, VOTED
from stream_app.strategies.alarms.error_cusum import DRIFT, clear_evidence, rise_of
from stream_app.strategies.alarms.inputs.review import shift_of_last
from stream_app.strategies.alarms.reporter import SAME_CHANGE, Reporter, Worsening, warning_event
from stream_app.strategies.alarms.served_errors import OVERALL

SAME_CHANGE_LABELS = 30  # a change this soon after the last is the same one: more hide a real second change
DOUBTED_VOTES = 2  # wrong ones in a row, after which a vote is only a warning
COMPARED_EXAMPLES = 256  # before a change, to say what moved
LEAST_RISE_EVIDENCE = 0.3  # of the threshold. With less, a better concept has woken though nothing got worse.


def with_new_concept(model: AdaptiveModel, max_concepts: int, seed: int) -> tuple[AdaptiveModel, int]:
    """Also returns its ensemble index."""
    pool, index = model.pool.with_new_concept(model.ensembles.progress["learned"], model.examples.total, max_concepts)
    ensembles = model.ensembles.with_new_ensemble(index, (seed + int(pool.state["created"][0]) * 0x1234567) % 2**64)
    return model._replace(pool=pool, ensembles=ensembles), index


@dataclass
class ConceptChanges:
    """Follows one alarm. `model` may be another afterwards."""

    model: AdaptiveModel
    reporter: Reporter
    shape: Shape
    max_concepts: int
    seed: int

    def follow(self, alarm: int, index: int, step: Record) -> list[Change]:
        pool, serving = self.model.pool, self.model.pool.id_of("serving")
        if alarm == INPUTS_STOPPED:
            return self._follow_shift(Change(index, "drift", "inputs", serving, serving), step)
        if alarm == VOTED:
            return self._follow_vote(index)
        if alarm == OVERRULED:
            pool.state["serving"] = pool.state["active"]
            self.reporter.wrong_votes += 1
            return [replace(self._change(index, "labels", serving, "none", is_retraction=True), kind="cleared")]
        if alarm == ERRORS_ROSE and self.model.errors.rise["series"][0] != OVERALL:
            return self._follow_recall(Change(index, "drift", "labels", serving, serving), step)
        if alarm in (DRIFT, OUTDONE, ERRORS_ROSE):
            return self._follow_labels(alarm, index, step)
        return [warning_event(index, alarm, serving, self.model.sampler)]

    def _change(self, index: int, evidence: Evidence, served: int, action: Action, is_retraction: bool) -> Change:
        """From the concept that `served`. A retraction says that this one was the wrong choice all along."""
        serving = self.model.pool.id_of("serving")
        if serving == served:
            return Change(index, "drift", evidence, served, served)
        overturns, self.reporter.is_reusing = is_retraction and self.reporter.is_reusing, action == "reuse"
        return Change(index, "drift", evidence, served, serving, action, overturns=overturns)

    def _follow_shift(self, change: Change, step: Record) -> list[Change]:
        inputs, changes = self.reporter.after_review(change, self.model.inputs, self.shape, step, self.model.sampler)
        self.model = self.model._replace(inputs=inputs)
        return changes

    def _follow_vote(self, index: int) -> list[Change]:
        pool, state = self.model.pool, self.model.pool.state[0]
        served, blocks = int(state["voted_against"]), int(pool.profiles.votes["pending"][state["serving"], BLOCKS])
        shift = shift_of_last(self.model.inputs, VOTE_BLOCK * blocks, self.shape)
        is_retraction = served != pool.id_of("active") and shift.began_position - state["voted_at"] < SAME_CHANGE
        state["voted_at"], state["contrary_labels"] = shift.began_position, 0
        action: Action = "none" if is_retraction and state["serving"] == state["active"] else "reuse"
        change = self._change(index, "inputs", served, action, bool(is_retraction))
        if self.reporter.wrong_votes >= DOUBTED_VOTES:
            return [replace(change, kind="warning", began_position=shift.began_position, changed=shift.changed)]
        return self.reporter.from_inputs(change, shift, self.model.sampler, must_tell=True)

    def _follow_recall(self, change: Change, step: Record) -> list[Change]:
        """The concept stays: a new one would have to learn the rare class again from nothing."""
        model = self.model
        worsening = Worsening.of_served(model.errors.rise[0], model.examples.log, self.shape)
        model.errors.restart(step["seen"], worsening.label)
        return self.reporter.from_labels(change, worsening, model.sampler, must_tell=True)

    def _follow_labels(self, alarm: int, index: int, step: Record) -> list[Change]:
        """The errors have risen, or a sleeping concept has outdone the active one."""
        pool, examples, errors = self.model.pool, self.model.examples, self.model.errors
        served, was_voted = pool.id_of("serving"), pool.id_of("serving") != pool.id_of("active")
        rise, woken = rise_of(pool.cusums[pool.state["active"][0]]), pool.fittest_sleeper()
        has_risen = alarm != OUTDONE or rise.evidence >= LEAST_RISE_EVIDENCE * pool.error_threshold
        active_for = examples.total - int(pool.concepts["left_at"].max())
        if alarm == ERRORS_ROSE:
            window = int((examples.log.latest()["position"] >= errors.rise["began"][0]).sum())
        else:
            window = rise.labels if alarm == DRIFT else int(pool.concepts["log_ratio_labels"][woken])
        window = max(1, min(window, KEPT_IN_FULL // 2, active_for))
        first = examples.total - window
        before, after = examples.entries(first - COMPARED_EXAMPLES, first), examples.entries(first, examples.total)
        began = errors.rise["began"][0] if alarm == ERRORS_ROSE else after["position"][0]
        self._switch(woken, has_risen, first, int(began), step)
        is_same_change = active_for < examples.total and active_for - window < SAME_CHANGE_LABELS
        is_retraction = was_voted or is_same_change or not has_risen
        change = self._change(index, "labels", served, "reuse" if woken else "new", is_retraction)
        has_switched = change.to_concept != served
        if was_voted:
            self.reporter.wrong_votes = self.reporter.wrong_votes + 1 if has_switched else 0
        if is_same_change or not has_risen:
            return [replace(change, kind="warning")] if has_switched else []
        if alarm == ERRORS_ROSE:
            worsening = Worsening.of_served(errors.rise[0], examples.log, self.shape)
        else:
            worsening = Worsening.of_cusum(rise, examples.log, before, after, self.shape)
        return self.reporter.from_labels(change, worsening, self.model.sampler, must_tell=has_switched)

    def _switch(self, woken: int, has_risen: bool, first_example: int, first_position: int, step: Record) -> None:
        """To the sleeping concept `woken`, or with 0 to a new one."""
        pool, learned = self.model.pool, self.model.ensembles.progress["learned"]
        old = int(pool.state["active"][0])
        clear_evidence(pool.cusums[old])
        if woken and not has_risen and pool.concepts["left_at"][old] == 0 and learned[old] <= learned[woken]:
            pool.vacate(old, woken)  # a young concept has turned out to be an old one
        else:
            pool.put_to_sleep(old, first_example, learned, woken)
        self.model, new = (self.model, woken) if woken else with_new_concept(self.model, self.max_concepts, self.seed)
        self.model.pool.activate(new, first_example, first_position, step)
        self.model.errors.restart(step["seen"])
