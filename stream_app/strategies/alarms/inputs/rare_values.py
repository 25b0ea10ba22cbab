"""Finds a category's value or a word that was rare or unknown, and now is in one instance in twenty.

Each term has a CUSUM on whether a block holds it at all, so a burst of copies counts once. It is brought up to date
only when the term occurs, which makes the cost that of the terms present.
"""

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.state.layout import RecordArray
from stream_app.strategies.alarms.inputs.signals import BLOCK

MOST_TERMS = 2**16  # beyond which terms share their counts
HALVING_BLOCKS = 256
FEWEST_BLOCKS = 48  # before which every value is new
RARE = 0.1  # of blocks, or 1 instance in 150: no value is taken to be rarer, which bounds what one block can prove
LEAST_SHARE, RISE = 0.05, 5  # looked for: this share of the instances, and this many times the usual one
FEWEST_WARNING_BLOCKS = 20  # a value that comes and goes sooner is no news
BANDS = 20
# By the band of a term's usual share of blocks. Those in over half of them are not tested here.
_USUAL = np.maximum(RARE, (np.arange(BANDS // 2) + 2) / BANDS)
_RISEN = 1 - np.minimum((1 - _USUAL) ** RISE, (1 - LEAST_SHARE) ** BLOCK)
IF_PRESENT = np.log(_RISEN / _USUAL).astype(np.float32)
IF_ABSENT = np.log((1 - _RISEN) / (1 - _USUAL)).astype(np.float32)

TERM_RATE = record(
    last_block=np.int32,  # this wraps round, and only differences are used
    blocks=np.float32,  # that held it, faded
    evidence=np.float32,
    usual=np.float32,  # its share of the blocks, when the evidence was last 0
    signal=np.int16,  # a common value's own signal, plus 1
    warning_blocks=np.int16,
)
TERM_RATES_LAYOUT = RecordArray(TERM_RATE, "last_block blocks evidence usual signal warning_blocks", None)


@part
def _band(rate: Record) -> int:
    return min(len(IF_PRESENT) - 1, max(0, int(BANDS * rate.usual)))


@part
def note_term(rate: Record, block: int, blocks: float) -> float:
    """The term is in this block, and `blocks` have come before it, faded. Returns the evidence that it has risen."""
    absences = np.int32(block - rate.last_block - 1)
    if absences == -1:
        return 0.0
    evidence = rate.evidence + absences * IF_ABSENT[_band(rate)] if rate.evidence > 0 else 0.0
    if evidence <= 0:
        evidence, absences, rate.warning_blocks, rate.usual = 0.0, np.int32(0), 0, rate.blocks / (blocks + 1)
    is_tested = blocks >= FEWEST_BLOCKS and rate.usual < 0.5 and rate.signal == 0
    rate.evidence = evidence + IF_PRESENT[_band(rate)] if is_tested else 0
    rate.warning_blocks = min(2**14, rate.warning_blocks + absences + 1)
    rate.last_block, rate.blocks = block, rate.blocks + 1
    return float(rate.evidence) if rate.warning_blocks >= FEWEST_WARNING_BLOCKS else 0.0


@part
def halve(rates: Array) -> None:
    for rate in rates:
        rate.blocks = rate.blocks / 2 if rate.blocks > 0.01 else 0
