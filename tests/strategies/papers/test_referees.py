"""Referees on rows that are one category each: shop 0, 1 or 2."""

import numba
import numpy as np
import pytest

from stream_app.core.rows import TERM, Shape
from stream_app.strategies.papers.learners.naive_bayes import NaiveBayes
from stream_app.strategies.papers.referees import RIGHT, VERDICTS, WRONG, Concept, elect, train_referee
from stream_app.strategies.row_log import ENTRY, RowLog


@numba.njit
def coach_all(referee, rows, were_right, scores):
    for at, entry in enumerate(rows.entries):
        train_referee(referee, rows, entry, were_right[at], scores)


def rows_of(*shops):
    entries, terms = np.zeros(len(shops), ENTRY), np.zeros(len(shops), TERM)
    entries["terms_at"], entries["term_count"] = range(len(shops)), 1
    terms["index"], terms["value"] = shops, 1
    return RowLog.create(len(shops))._replace(entries=entries, terms=terms)


def coached(*lessons):
    referee = NaiveBayes.create(1.0).reserved(Shape(terms=3, fields=1, classes=VERDICTS))
    shops, were_right = zip(*lessons, strict=True)
    coach_all(referee, rows_of(*shops), np.array(were_right), np.zeros(VERDICTS))
    return referee


def trusting(number, shop):
    """A concept whose referee trusts it in one shop of the three."""
    return Concept(number, None, coached(*[(other, other == shop) for other in range(3)] * 10))


def winner(candidates, shops, threshold):
    half = len(shops) // 2
    samples = [(rows, rows.entries) for rows in (rows_of(*shops[:half]), rows_of(*shops[half:]))]
    elected = elect(candidates, samples, threshold)
    return elected and elected.number


def test_a_referee_learns_only_from_its_own_mistakes():
    referee = coached(
        (0, True),  # untrained, it trusts: right
        (1, False),  # still trusts: learns WRONG
        (1, False),  # doubts: right
        (0, True),  # knows only WRONG: learns RIGHT
        (0, True),  # 2/3 against 1/3: right
        (1, False),  # the reverse: right
    )
    assert referee.term_counts[:, RIGHT].tolist() == [1, 0, 0]
    assert referee.term_counts[:, WRONG].tolist() == [0, 1, 0]


@pytest.mark.parametrize(("threshold", "expected"), [(1.0, 11), (0.31, 11), (0.3, None)])
def test_the_lowest_expected_error_wins_if_it_is_below_the_threshold(threshold, expected):
    candidates = [trusting(10, shop=0), trusting(11, shop=1), trusting(12, shop=2)]
    assert winner(candidates, [1, 1, 0, 1, 1, 2, 1, 0, 1, 1], threshold) == expected


def test_of_equals_the_latest_asleep_wins():
    assert winner([trusting(10, shop=1), trusting(11, shop=1)], [1, 1], 0.5) == 11
