"""`reprise digest`."""

from typing import Annotated

import typer

from stream_app.cli.terminal import printable


def digest(value: Annotated[str, typer.Argument(metavar="VALUE")]) -> None:
    """Print the digest that stands for a value in events and pages, and those of its words."""
    from stream_app.events.features.forgetting import terms_of_value
    from stream_app.events.features.identifiers import spelled_digest

    terms = [term for kind in ("category", "text") for term in terms_of_value("value", value, kind)]
    for term in {term.digest: term for term in terms}.values():
        print(spelled_digest(term.digest), printable(term.spelling))
