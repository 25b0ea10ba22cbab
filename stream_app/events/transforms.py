"""The user's own function from a parsed record to a message. Only a running command's own topology names one."""

import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from typing import Any

from stream_app.errors import SettingsError
from stream_app.events.rejections import Rejection

Transform = Callable[[Any, bytes | None], Any]


@functools.cache
def load_transform(name: str) -> Transform:
    if "" not in sys.path:
        sys.path.append("")  # the working folder, last, so that it hides nothing that is installed
    try:
        function = pkgutil.resolve_name(name)
        takes_key = "key" in inspect.signature(function).parameters
        inspect.signature(function).bind(None, **({"key": None} if takes_key else {}))
    except Exception as error:
        raise SettingsError(
            f"Cannot use the transform {name}: {type(error).__name__}: {error}. It must be a function of one record, "
            "in a module that is installed, on PYTHONPATH or in the working folder."
        ) from None
    return (lambda record, key: function(record, key=key)) if takes_key else (lambda record, _: function(record))


def transformed(name: str, documents: list[Any], keys: Sequence[bytes | None] | None, may_quote: bool) -> list[Any]:
    """Tombstones and unreadable records pass it by. `may_quote` is false where the record has fields to withhold."""
    transform = load_transform(name)
    for row, document in enumerate(documents):
        if document is not None and not isinstance(document, Rejection):
            try:
                documents[row] = transform(document, keys[row] if keys else None)
            except (Exception, SystemExit) as error:
                words = f": {error!s:.200}".encode(errors="replace").decode() if may_quote else "."
                documents[row] = Rejection("transform_failed", f"{name} raised {type(error).__name__}{words}")
    return documents
