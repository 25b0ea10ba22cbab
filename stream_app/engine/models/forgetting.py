"""The `forget` command: erases one value from each of a shard's models."""

from pydantic import ValidationError

from stream_app.engine.shard_state import ShardState
from stream_app.errors import RepriseError
from stream_app.events.features.forgetting import HashedValue, erasures_in, without_value


def forget(shard: ShardState, payload: bytes | None) -> str:
    try:
        value = HashedValue.model_validate_json(payload or b"")
    except ValidationError:
        raise RepriseError("The command lacks the hashes of a value, which `reprise models forget` sends.") from None
    holding, values = 0, []
    for number in range(len(shard.admission.model_names)):
        erasures = erasures_in(shard.cache.peek(number).schema, value, shard.topology.features.max_terms)
        if erasures:
            holding += 1
            values += [(number, erasure) for erasure in erasures]
            model = shard.cache.use(number)
            model.schema = without_value(model.schema, value)
            for erasure in erasures:
                model.strategy.erase(erasure)
            shard.cache.checkpoints.erase(number, erasures)
    shard.memory.forget(values)
    return f"It was erased from the {holding} of {len(shard.admission.model_names)} models that may have held it."
