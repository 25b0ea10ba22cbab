import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.core.rows import TERM
from stream_app.strategies.row_log import ENTRY, RowLog


def log_of(sizes):
    """Row n has `sizes[n]` numbers and terms, each of them n."""
    widths, term_counts = np.array(sizes).T
    entries, terms = np.zeros(len(sizes), ENTRY), np.zeros(term_counts.sum(), TERM)
    entries["position"] = positions = np.arange(len(sizes))
    entries["width"], entries["numbers_at"] = widths, np.cumsum(widths) - widths
    entries["term_count"], entries["terms_at"] = term_counts, np.cumsum(term_counts) - term_counts
    terms["index"] = np.repeat(positions, term_counts)
    numbers = np.repeat(positions, widths).astype(np.float32)
    return RowLog.create(len(sizes))._replace(entries=entries, numbers=numbers, terms=terms)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=150), st.integers(1, 50))
def test_the_latest_rows_are_kept_whole(sizes, limit):
    source = log_of(sizes)
    log = RowLog.create(limit).with_rows(source, source.entries).trimmed()
    first = max(0, len(sizes) - limit)
    assert log.latest()["position"].tolist() == list(range(first, len(sizes)))
    assert log.numbers.tolist() == source.numbers[source.numbers >= first].tolist()
    assert log.terms.tolist() == source.terms[source.terms["index"] >= first].tolist()


def test_its_memory_levels_off():
    source = log_of([(10, 10)] * 5000)
    log = RowLog.create(100).with_rows(source, source.entries)
    assert len(log.entries) < 300
    assert len(log.numbers) == len(log.terms) < 3000
