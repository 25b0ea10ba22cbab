"""The one way in for stored bytes: they are unpacked, and brought from their format up to the present one."""

from typing import Literal

from stream_app.core.state import format_1
from stream_app.core.state.packing import Tree, format_of, unpack
from stream_app.errors import StateError

Document = Literal["head", "page", "segment", "model", "checkpoint", "journal", "manifest", "export", "save"]

# For each released format, from 1 on: what turns each kind of document into the next format's.
MIGRATIONS = (format_1.MIGRATION,)


def read(data: bytes, document: Document) -> Tree:
    """The caller checks the tree against its layout."""
    tree, version = unpack(data), format_of(data)
    try:
        for migration in MIGRATIONS[version - 1 :]:
            tree = migration[document](tree)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise StateError(f"The state is no whole {document} of format {version}: {error!r}.") from None
    return tree
