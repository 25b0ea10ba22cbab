"""The Engine's statistics, with as many models in detail as `metrics.*` allows."""

from contextlib import suppress

from stream_app.engine.engine import Engine
from stream_app.engine.statistics import Statistics
from stream_app.errors import RepriseError


def reported_statistics(engine: Engine) -> Statistics:
    limits = engine.topology.metrics
    statistics = engine.statistics(limits.max_models)
    models, bounds = statistics["models"], statistics["bounds"]
    first = len(models)
    for name in limits.models:
        with suppress(RepriseError):  # it is another shard's, or yet to come
            models[name] = models.get(name) or engine.model_statistics(name)
    classes = [len(model["served"]["classes"]) for model in models.values()]
    left_out = bounds["models.max_models"]["used"] - len(models)
    bounds["metrics.max_models"] = {"used": first, "limit": limits.max_models, "hits": left_out}
    bounds["metrics.max_classes"] = {
        "used": min(max(classes, default=0), limits.max_classes),
        "limit": limits.max_classes,
        "hits": sum(max(0, count - limits.max_classes) for count in classes),
    }
    return statistics
