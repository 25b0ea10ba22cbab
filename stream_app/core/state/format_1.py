"""From format 1 to format 2. It works on plain trees, so that it stays true when the classes change."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_app.core.compiled import Array
from stream_app.core.compiled.hashing import HASH_ENTRY, without_keys
from stream_app.core.state import format_1_memory, format_1_quality
from stream_app.core.state.packing import Tree

ALARM_NAMES = {
    "chance": "rng_state",
    "choice": "sampler",
    "doubt_limit": "uncertainty_threshold",
    "held": "pending",
    "held_errors": "pending_errors",
    "held_labels": "pending_labels",
    "held_products": "pending_products",
    "held_squares": "pending_squares",
    "usual_errors": "baseline_errors",
    "usual_labels": "baseline_labels",
}
POOL_NAMES = {
    "axes": "moments",
    "buckets": "term_counts",
    "dissent": "contrary_labels",
    "lead": "log_ratio",
    "lead_labels": "log_ratio_labels",
    "ledger": "state",
    "made": "created",
    "polled": "voted_against",
    "score": "log_likelihood",
    "tallies": "votes",
    "taught": "learned_until",
    "trial_active_errors": "sample_active_errors",
    "trial_errors": "sample_errors",
    "trial_usual_errors": "sample_baseline_errors",
    "trials": "samples",
    "usual": "baseline",
    "watches": "cusums",
}
EXAMPLE_NAMES = {
    "axes": "features",
    "axis_of_term": "feature_of_term",
    "survey_at": "refit_at",
    "surveyed_at": "refitted_at",
    "tally": "counts",
}
# Format 1 watched other statistics of the inputs, and no recall. These tests take new baselines.
FRESH_TESTS = {"inputs": None, "errors": None, "requests": None}
PAPER_NAMES = {"suspects": "warning_window", "tally": "counts", "watch": "tracker"}
# Format 1 stored copies of these settings.
ALARM_SETTINGS = ("limit", "threshold", "vote_threshold")
PAPER_SETTINGS = (
    *("limit", "smoothing", "rule", "threshold", "warm_up", "delta", "check_every"),
    *("warning_level", "drift_level", "warning_ratio", "drift_ratio"),
)
BLEND_INPUTS = [
    *(f"generalist.{name}" for name in ("linear", "network", "forest")),
    *(f"concept.{name}" for name in ("linear", "network", "forest", "bayes")),
    *(f"context.{name}" for name in ("trend", "last-labels", "echo")),
]


def _renamed(tree: Tree, names: dict[str, str], dropped: tuple[str, ...] = ()) -> Tree:
    """Keys and the fields of records, at any depth."""
    if isinstance(tree, dict):
        return {names.get(key, key): _renamed(it, names, dropped) for key, it in tree.items() if key not in dropped}
    if isinstance(tree, np.ndarray) and tree.dtype.names:
        return _records(tree.shape, **_renamed({name: tree[name] for name in tree.dtype.names}, names, dropped))
    return tree


def _records(shape: tuple[int, ...], /, **columns: Any) -> Any:
    fields = [(name, column.dtype, column.shape[len(shape) :]) for name, column in columns.items()]
    array = np.zeros(shape, np.dtype(fields, align=True))
    for name, column in columns.items():
        array[name] = column
    return array


def _picked(array: Any, *names: str) -> Any:
    return _records(array.shape, **{name: array[name] for name in names})


def _widened(array: Any, axis: int, length: int) -> Any:
    """A model that had not run yet had no room for its first feature."""
    return np.pad(array, [(0, length - array.shape[at] if at == axis else 0) for at in range(array.ndim)])


def _extended(array: Any, **columns: Any) -> Any:
    """With these fields replaced, or added at the end."""
    columns = {name: np.broadcast_to(column, array.shape) for name, column in columns.items()}
    return _records(array.shape, **{name: array[name] for name in array.dtype.names} | columns)


def _with_group_keys(schema: Tree) -> Array:
    """The table, with each group under format 2's key. Format 1's could be that of a field with a similar name."""
    fields, entries = schema["fields"][: schema["counts"]["fields"][0]], schema["table"].copy()
    places = {key: at for at, key in enumerate(entries["hash"].tolist())}
    for key in fields["hash"].tolist():
        places.pop(key, None)
    for start, length in fields[["name_at", "name_length"]].tolist():
        name = schema["text"][start : start + length].tobytes()
        for parent in {b"", *(name[: dot.start()] for dot in re.finditer(rb"\.", name))}:
            if (at := places.pop(xxh3_64_intdigest(parent, 2) | 1, None)) is not None:
                entries["hash"][at] = xxh3_64_intdigest(b"the members of \x1f" + parent, 2) | 1
    return without_keys(entries.view(HASH_ENTRY), np.zeros(0, np.uint64))  # which puts each in its place


def _schema(schema: Tree) -> Tree:
    """Format 1 spelled every term. This marks the fields to hide, and `scrub` erases them as the model opens."""
    fields, terms, count = schema["fields"], schema["terms"], schema["counts"]["terms"][0]
    is_text = (fields["type"] == 1) | fields["has_spaces"]
    is_spelled = terms["text_length"][:count] > 0
    values = np.bincount(terms["field"][:count][is_spelled], minlength=len(fields))
    kinds = np.zeros(len(terms), np.int8)
    kinds[:count] = np.where(is_spelled, is_text[terms["field"][:count]], 2)
    uses = fields["words"] + fields["numbers"]
    return schema | {
        "table": _with_group_keys(schema),
        "counts": _extended(
            schema["counts"],
            has_hidden_text=False,
            settings_hash=np.uint64(0),
            overflow=np.int32(0),
            has_text_vectors=False,
        ),
        "fields": _extended(
            fields,
            group=np.where(fields["group"] < schema["counts"]["groups"][0], fields["group"], 0).astype(np.int32),
            largest=fields["largest"].astype(np.float32).astype(np.float64),
            is_revealed=False,
            has_spelled=True,
            values=values,
            uses=uses,
            hidden_at=(is_text | (values >= 100)).astype(np.int64),
            wordiness=np.int32(0),
            is_overflow=False,
            times=0,
            time_column=np.int32(-1),
            date_order=np.int8(0),
            may_count_time=False,
        ),
        "terms": _extended(
            terms, text_length=terms["text_length"].astype(np.int16), kind=kinds, digest=np.int32(-1), spelled_at=0
        ),
    }


def _term_slots(tables: Any) -> Tree:
    """Term n had row n, and now has slot n + 1."""
    terms = np.arange(tables.shape[1], dtype=np.int32)
    return {
        "use": _records((1,), used=np.array([len(terms) + 1]), pruned=np.array([0])),
        "slots": _records(
            (len(terms) + 1,), term=np.pad(terms, (1, 0)), count=np.pad(tables[:, :, 2].sum((0, 2)), (1, 0))
        ),
        "slot_of_term": terms + 1,
    }


def _members(committees: Tree, context: Tree) -> Tree:
    tables = np.pad(committees["tables"], [(0, 0), (1, 0), (0, 0), (0, 0)])
    return {
        "linear": {"weights": committees["linear"], "term_weights": tables[:, :, :2].copy()},
        "network": {"hidden_weights": committees["inner"], "output_weights": committees["outer"]},
        "forest": {
            "growth": _picked(committees["progress"], "tree_due", "trees", "next_tree", "splits"),
            "nodes": _renamed(committees["nodes"], {"axis": "feature", "cut": "threshold"}),
            "leaves": committees["leaves"],
        },
        "bayes": {"counts": tables[:, :, 2].copy(), "totals": committees["totals"]},
        "trend": {"weights": context["trend"]},
        "last-labels": {"shares": context["shares"][1].copy()},
        "echo": {"shares": context["shares"][2].copy()},
    }


def _reporter(tree: Tree) -> Tree:
    added = {"last_faults": [], "last_recall": -1, "is_reusing": False, "wrong_votes": 0, "past_shifts": []}
    return tree["announced"] | added


def _adaptive(tree: Tree) -> Tree:
    model = tree["model"]
    committees, context, served = model["committees"], model["surroundings"], model["served"]
    return {
        "blend_inputs": BLEND_INPUTS,
        "reported": _reporter(tree),
        "model": {
            "examples": _renamed(model["examples"], EXAMPLE_NAMES, ALARM_SETTINGS)
            | {"term_slots": _term_slots(committees["tables"])},
            "ensembles": {
                "progress": _renamed(_picked(committees["progress"], "chance", "learned"), ALARM_NAMES),
                "quantised": committees["codes"],
                "labels": committees["labels"],
                "numbers": committees["numbers"],
                "class_priors": committees["offsets"],
                "members": _members(committees, context),
            },
            "averages": context["averages"],
            "served": {
                "delay": _renamed(served["delay"], {"usual": "mean"}),
                "places": served["places"],
                "logits": served["opinions"],
                "trends": _widened(served["movements"], 1, 3 * len(context["averages"])),
            },
            "blend": model["blend"],
            "tabular": None,
            "delays": None,
            "pool": _renamed(model["pool"], ALARM_NAMES | POOL_NAMES, ALARM_SETTINGS),
            "sampler": _renamed(model["choice"], ALARM_NAMES),
            **FRESH_TESTS,
        },
    }


def _paper_part(tree: Tree) -> Tree:
    """A decision tree's nodes and a scikit-learn estimator have no settings to drop, but names like them."""
    if isinstance(tree, list):
        return list(map(_paper_part, tree))
    if not isinstance(tree, dict):
        return _renamed(tree, PAPER_NAMES)
    if tree.keys() == {"status"}:
        return {}  # no detector
    return {
        PAPER_NAMES.get(key, key): part if key == "estimator" else _paper_part(part)
        for key, part in tree.items()
        if key not in PAPER_SETTINGS
    }


def _without_slots(tree: Tree) -> Tree:
    """Each row of a row log had its instance's place in short-term memory."""
    if isinstance(tree, list):
        return list(map(_without_slots, tree))
    if not isinstance(tree, dict):
        return tree
    if "entries" in tree and "used" in tree:
        return tree | {"entries": _renamed(tree["entries"], {}, ("slot",))}
    return {key: _without_slots(part) for key, part in tree.items()}


def _strategy(tree: Tree) -> Tree:
    tree = _without_slots(tree)
    if "model" in tree:
        return _adaptive(tree)
    if "watched" in tree:
        arrays = _renamed(tree["watched"], ALARM_NAMES, ALARM_SETTINGS)
        return {"model": {"cusum": arrays.pop("errors"), **arrays} | FRESH_TESTS, "reported": _reporter(tree)}
    return _paper_part(tree)


def _model(tree: Tree) -> Tree:
    return {"schema": _schema(tree["schema"]), "strategy": _strategy(tree["strategy"]), "classes": 0}


def _head(tree: Tree) -> Tree:
    tree["encoder"], tree["cache"] = tree.pop("tally"), tree.pop("shelf") | {"over_megabytes": 0, "pruned": []}
    tree["admission"] |= tree["admission"].pop("names")
    tree["commands"] = []
    format_1_memory.migrate_head(tree)
    format_1_quality.migrate_head(tree)
    return tree


def _journal(tree: Tree) -> Tree:
    command = {"text": tree["command"], "payload": tree["payload"]} if "command" in tree else None
    batch = (
        format_1_quality.migrate_journalled(tree["batch"]) | {"admits_every_name": True} if "batch" in tree else None
    )
    if batch:
        batch["batch"]["is_history"] = False
        batch["batch"]["instances"]["times"] = np.zeros(0, np.int64)
    return {"batch": batch, "command": command, "positions": tree["positions"]}


def _save(tree: Tree) -> Tree:
    """Its parts are documents of their own."""
    return tree | {"parts": [{"name": name, "data": data} for name, data in tree["parts"]]}


def _unchanged(tree: Tree) -> Tree:
    return tree


MIGRATION: dict[str, Callable[[Tree], Tree]] = {
    "head": _head,
    "page": _unchanged,
    "model": _model,
    "checkpoint": _strategy,
    "journal": _journal,
    "manifest": _unchanged,
    "export": lambda tree: tree | {"model": _model(tree["model"])},
    "save": _save,
}
