"""From a row to the blend's probabilities."""

from stream_app.core.compiled import Array, part
from stream_app.strategies.adaptive.blend import blend_logits, clear_logits
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.member import GENERALIST, Query
from stream_app.strategies.adaptive.model import AdaptiveModel
from stream_app.strategies.adaptive.scopes import CONCEPT_INPUTS, GENERALIST_INPUTS, predict_context, predict_ensemble
from stream_app.strategies.adaptive.scratch import Scratch


@part
def blend_members(
    model: AdaptiveModel, scratch: Scratch, row: Row, trend: Array, novelty: float, probabilities: Array
) -> None:
    """Gathers every member's logits in `scratch.logits`, and blends them."""
    classes, members, absent = len(probabilities), model.ensembles.members, model.ensembles.absent
    clear_logits(scratch.logits, classes)
    query = Query(GENERALIST, row, trend, novelty, model.blend, scratch.logits, scratch)
    predict_ensemble(members, absent, query, classes, 0)
    query = Query(model.pool.state[0].serving, row, trend, novelty, model.blend, scratch.logits, scratch)
    predict_ensemble(members, absent, query, classes, GENERALIST_INPUTS)
    predict_context(members, absent, query, classes, GENERALIST_INPUTS + CONCEPT_INPUTS)
    blend_logits(model.blend, scratch.logits, probabilities)
