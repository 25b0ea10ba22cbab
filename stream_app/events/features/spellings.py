"""Which values a schema keeps the spelling of, to show in events. Every other value has only a short digest.

A category's value is spelled once the field's values are seen to repeat, unless it looks like an identifier. A field
that reaches MOST_SPELLED values, or turns out to be text, loses its spellings. `features.reveal` lifts all this.
"""

import numpy as np
import orjson
import xxhash

from stream_app.core.compiled import Array, Record, inline_kernel, kernel
from stream_app.core.compiled.hashing import hash_bytes
from stream_app.core.rows import BAG_KEY
from stream_app.events.decoding.cells import name_pattern
from stream_app.events.features.identifiers import digest_of, looks_like_identifier, masked_name
from stream_app.events.features.schema import MAX_TERM_BYTES, NO_DIGEST, Schema, keep_text
from stream_app.settings.engine import Features

MOST_SPELLED = 100
FEWEST_USES, USES_PER_VALUE = 16, 4  # higher keeps a field of names unspelled more surely, and names a value later
ERASED = ord("#")
SHOWN = 0  # in place of the row at which a field was hidden


@inline_kernel
def hide(schema: Schema, field: Record) -> None:
    """Its text stays until `erase_hidden`, as earlier events of this batch may yet name it."""
    if field.hidden_at == SHOWN:
        field.hidden_at = schema.counts[0].rows
        schema.counts[0].has_hidden_text |= field.has_spelled and not field.is_revealed


@inline_kernel
def spell(schema: Schema, found: int, index: int, text_hash: int, text: Array) -> None:
    term = schema.terms[index]
    # Past `features.max_terms`, the term may be another value's.
    if term.text_length == 0 and term.field == found and term.digest == digest_of(text_hash):
        text = text[:MAX_TERM_BYTES]
        term.text_at, term.text_length, term.spelled_at = keep_text(schema, text), len(text), schema.counts[0].rows
        schema.fields[found].has_spelled = True


@inline_kernel
def may_spell(schema: Schema, field: Record, is_new: bool, text: Array) -> bool:
    """Counts a category's value, too."""
    field.uses += 1
    field.values += is_new
    if field.values >= MOST_SPELLED:
        hide(schema, field)
    has_repeated = field.uses >= max(FEWEST_USES, USES_PER_VALUE * field.values)
    return field.is_revealed or (field.hidden_at == SHOWN and has_repeated and not looks_like_identifier(text))


@kernel
def _erase_spellings(schema: Schema) -> None:
    for term in schema.terms[: schema.counts[0].terms]:
        field, text = schema.fields[term.field], schema.text[term.text_at : term.text_at + term.text_length]
        if term.digest == NO_DIGEST and term.kind != BAG_KEY:
            term.digest = digest_of(hash_bytes(0, text))
        if not field.is_revealed and (field.hidden_at != SHOWN or looks_like_identifier(text)):
            for at in range(len(text)):
                text[at] = 0
            term.text_length = 0
    schema.counts[0].has_hidden_text = False


def erase_hidden(schema: Schema) -> None:
    """Before the schema is stored."""
    if schema.counts["has_hidden_text"][0]:
        _erase_spellings(schema)


def erase_spelling(schema: Schema, number: int) -> None:
    term = schema.terms[number]
    schema.text[term["text_at"] :][: term["text_length"]] = term["text_length"] = 0


def erase_name(schema: Schema, number: int) -> None:
    field = schema.fields[number]
    schema.text[field["name_at"] :][: field["name_length"]] = ERASED


def scrub(schema: Schema, settings: Features) -> bool:
    """Erases what these settings would not have spelled. False if the schema was already kept under them."""
    mark = xxhash.xxh3_64_intdigest(orjson.dumps([settings.allow, settings.ignore, settings.reveal])) | 1
    if schema.counts["settings_hash"][0] == mark:
        return False
    schema.counts["settings_hash"] = mark
    allowed, ignored, revealed = map(name_pattern, (settings.allow or "*", settings.ignore, settings.reveal))
    for field in schema.fields[: schema.counts["fields"][0]]:
        text = schema.text[field["name_at"] :][: field["name_length"]]
        name = text.tobytes().decode(errors="ignore")
        is_used = allowed.match(name) and not ignored.match(name)
        field["is_revealed"] = bool(is_used and revealed.match(name))
        if not is_used:
            field["hidden_at"] = 1
        if not field["is_revealed"] and (masked := masked_name("", name)) != name:
            kept = np.frombuffer(masked.encode()[: len(text)], np.uint8)
            text[:], text[: len(kept)], field["name_length"] = 0, kept, len(kept)
    if len(schema.terms):
        _erase_spellings(schema)
    return True
