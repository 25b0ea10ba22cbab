"""Words in lower-case UTF-8. An e-mail address is one word, and so is each Chinese, Japanese or Korean character.

Thai, Lao, Tibetan, Burmese and Khmer put no spaces between words. A run of their letters is taken as one word, and its
overlapping trigrams as further ones.
"""

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, kernel

SEPARATOR, LETTER, SCRIPT_LEAD, JOINER, AT_SIGN, PUNCTUATION_LEAD, IDEOGRAPH_LEAD = range(7)
BYTE_KINDS = np.full(256, SEPARATOR, np.int8)
BYTE_KINDS[list(b"abcdefghijklmnopqrstuvwxyz0123456789")] = LETTER
BYTE_KINDS[0x80:] = LETTER
BYTE_KINDS[[0xE0, 0xE1]] = SCRIPT_LEAD  # letters, some of them of the scripts without spaces
BYTE_KINDS[list(b"._-+")] = JOINER
BYTE_KINDS[ord("@")] = AT_SIGN
BYTE_KINDS[[0xC2, 0xE2]] = PUNCTUATION_LEAD  # no-break spaces, curly quotes, dashes and the like
BYTE_KINDS[0xE3:0xF5] = IDEOGRAPH_LEAD  # emoji too

CHARACTER_BYTES = 3  # in those scripts
GRAM_BYTES = 3 * CHARACTER_BYTES
LONGEST_UNSPACED_NAME = 16  # letters: a longer run makes its field a text

LONGEST_NULL_WORD = 8
NULL_WORDS = np.array(
    [
        int.from_bytes(word, "big", signed=True)
        for word in (b"", b"-", b"?", b"na", b"n/a", b"#n/a", b"nan", b"null", b"none", b"inf", b"-inf", b"infinity")
    ]
)
SPACE, POINT, MINUS, ZERO, NINE, AT = b" .-09@"


@kernel
def is_null_word(text: Array) -> bool:
    if len(text) > LONGEST_NULL_WORD:
        return False
    packed = np.int64(0)
    for at in range(len(text)):
        packed = packed << 8 | np.int64(text[at])
    matches = 0
    for at in range(len(NULL_WORDS)):
        matches += NULL_WORDS[at] == packed
    return matches > 0


@kernel
def spells_fraction(number: Array) -> bool:
    points = 0
    for at in range(len(number)):
        points += number[at] == POINT
    return points > 0


@inline_kernel
def is_unspaced_run(text: Array, at: int) -> bool:
    """Whether the character at this byte is of one of those five scripts."""
    if BYTE_KINDS[text[at]] != SCRIPT_LEAD or at + 2 >= len(text):
        return False
    code = (np.int64(text[at]) & 0xF) << 12 | (np.int64(text[at + 1]) & 0x3F) << 6 | np.int64(text[at + 2]) & 0x3F
    return 0x0E00 <= code < 0x10A0 or 0x1780 <= code < 0x1800  # type: ignore[return-value]


@inline_kernel
def is_unspaced(text: Array, at: int) -> bool:
    return BYTE_KINDS[text[at]] == IDEOGRAPH_LEAD or is_unspaced_run(text, at)


@inline_kernel
def has_digit_or_at_sign(word: Array) -> bool:
    found = 0
    for at in range(len(word)):
        found += (ZERO <= word[at] <= NINE) | (word[at] == AT)
    return found > 0


@kernel
def has_several_words(text: Array) -> bool:
    breaks = unspaced = 0
    for at in range(len(text)):
        breaks += (text[at] <= SPACE) + (BYTE_KINDS[text[at]] == IDEOGRAPH_LEAD)
        unspaced += is_unspaced_run(text, at)
    return breaks > 0 or unspaced > LONGEST_UNSPACED_NAME


@kernel
def spell_whole_number(number: int, buffer: Array) -> int:
    """Writes it at the end of `buffer`, and returns where it starts."""
    at, rest = len(buffer), abs(number)
    while rest > 0 or at == len(buffer):
        at -= 1
        buffer[at] = ZERO + rest % 10
        rest //= 10
    if number < 0:
        at -= 1
        buffer[at] = MINUS
    return at


@inline_kernel
def _end_of_character(text: Array, at: int) -> int:
    at += 1
    while at < len(text) and text[at] & 0xC0 == 0x80:
        at += 1
    return at


@inline_kernel
def _end_of_run(text: Array, at: int) -> int:
    while at < len(text) and LETTER <= BYTE_KINDS[text[at]] <= JOINER:
        at += 1
    return at


@inline_kernel
def _is_letter(byte: int) -> bool:
    return LETTER <= BYTE_KINDS[byte] <= SCRIPT_LEAD


@inline_kernel
def _end_of_word(text: Array, at: int) -> int:
    if is_unspaced_run(text, at):
        while at < len(text) and is_unspaced_run(text, at):
            at += CHARACTER_BYTES
        return at
    while at < len(text) and _is_letter(text[at]) and not is_unspaced_run(text, at):
        at += 1
    return at


@inline_kernel
def next_word(text: Array, at: int, plain_until: int) -> tuple[int, int, int]:
    """The start and end of the first word from `at`, equal if there is none.

    The third value is how far no address can start. Pass it back, so that `a.a.a.a…` is searched only once.
    """
    while at < len(text) and not _is_letter(text[at]):
        after = _end_of_character(text, at)
        if BYTE_KINDS[text[at]] == IDEOGRAPH_LEAD:
            return at, after, plain_until
        at = after
    if at == len(text):
        return at, at, plain_until
    end = _end_of_word(text, at)
    if at >= plain_until and not is_unspaced_run(text, at):
        plain_until = _end_of_run(text, end)
        sign = plain_until
        if sign + 1 < len(text) and BYTE_KINDS[text[sign]] == AT_SIGN and _is_letter(text[sign + 1]):
            end = _end_of_run(text, sign + 1)
            while BYTE_KINDS[text[end - 1]] == JOINER:
                end -= 1
    return at, end, plain_until
