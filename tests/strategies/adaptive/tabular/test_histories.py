"""A value's history, alone."""

import numpy as np
import pytest

from stream_app.core.steps import STEP
from stream_app.strategies.adaptive.tabular import histories as module
from stream_app.strategies.adaptive.tabular.histories import (
    DEVIATION,
    GAP,
    HISTORY_LEVELS,
    MIDDLE,
    MISSING,
    PACE,
    QUICK_SHARE,
    RUN,
    SLOW_SHARE,
    Histories,
)
from tests.strategies.adaptive.members.alone import compiled


class Table:
    def __init__(self, max_bytes=1 << 20):
        self.histories = Histories.create(max_bytes)

    def see(self, value, position, amount=1.0):
        if compiled(module.lacks_histories)(self.histories):
            self.histories = self.histories.with_room()
        levels = np.zeros(HISTORY_LEVELS, np.uint8)
        compiled(module.observe_value)(self.histories, np.uint64(value << 32), position, np.float32([amount]), levels)
        return levels

    def label(self, value, position, label, replaced=None):
        step = np.zeros(1, STEP)[0]
        step["position"], step["label"], step["is_correction"] = position, label, replaced is not None
        step["replaced"] = replaced or 0
        compiled(module.count_label)(self.histories, step)
        compiled(module.label_value)(self.histories, np.uint64(value << 32), step)


def regular(labels=()):
    """Value 1 comes every 100 instances, with amounts of 9 and 11. Value 2 is labelled 0 each time."""
    table = Table()
    for turn in range(20):
        table.see(1, 100 * turn, 9 + turn % 2 * 2)
        table.see(2, 100 * turn + 1)
        table.label(2, 100 * turn + 1, 0)
    for turn, label in labels:
        table.label(1, 100 * turn, label)
    return table


def test_a_new_value_has_the_overall_share_and_nothing_else():
    assert regular().see(3, 2000).tolist() == [MIDDLE if level == SLOW_SHARE else MISSING for level in range(8)]


def test_a_burst_shows_in_the_gap_and_the_pace():
    table, usual = regular(), regular().see(1, 2000)
    burst = [table.see(1, position) for position in (1901, 1902, 1903)][-1]
    assert (usual[PACE], usual[GAP]) == (MIDDLE, pytest.approx(1 + 8 * np.log2(100), abs=1))
    assert burst[PACE] > MIDDLE + 30 and burst[GAP] == 1


def test_a_number_is_set_against_the_values_own_usual():
    low, usual, high, huge = (regular().see(1, 2000, amount)[DEVIATION] for amount in (5, 10, 15, 1e18))
    assert low < 50 and usual == MIDDLE and 200 < high < huge == 255


def test_recent_positives_raise_the_quick_share_above_old_ones():
    old, recent = (regular([(turn, turn in it) for turn in range(10)]).see(1, 2000) for it in ((0, 1), (8, 9)))
    assert old[SLOW_SHARE] == pytest.approx(recent[SLOW_SHARE], abs=1) and old[SLOW_SHARE] > MIDDLE
    assert old[QUICK_SHARE] < 30 < 120 < recent[QUICK_SHARE]
    assert old[RUN] < MIDDLE < recent[RUN]


def test_the_order_in_which_labels_come_changes_no_run():
    labels = [(turn, turn >= 7) for turn in range(10)]
    assert regular(labels).see(1, 2000)[RUN] == regular(labels[::-1]).see(1, 2000)[RUN] > MIDDLE


@pytest.mark.parametrize("first", [0, 1])
def test_a_corrected_label_reads_as_if_it_had_been_right(first):
    earlier = [(turn, 0) for turn in range(9)]
    corrected, right = regular([*earlier, (9, first)]), regular([*earlier, (9, 1 - first)])
    corrected.label(1, 900, 1 - first, replaced=first)
    assert corrected.see(1, 2000).tolist() == pytest.approx(right.see(1, 2000).tolist(), abs=3)


def test_a_full_table_forgets_the_values_that_were_seen_longest_ago():
    table = Table(max_bytes=50_000)
    for position in range(3000):
        table.see(1 if position % 50 == 0 else 2 + position, position)
    histories = table.histories
    assert histories.entries.nbytes + histories.table.nbytes <= 50_000
    assert histories.totals["forgotten"][0] + len(histories.used) == 3000 - 59
    assert table.see(1, 3000)[GAP] != MISSING and table.see(3, 3001)[GAP] == MISSING
