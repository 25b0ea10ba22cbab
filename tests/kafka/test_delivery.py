from contextlib import closing

import pytest

from stream_app.kafka.delivery import DeliveryCheck
from stream_app.kafka.ends import Ends


@pytest.mark.parametrize(
    ("fetched", "has_run_dry", "is_at_fault"),
    [((1, 1), True, True), ((3, 3), True, False), ((1, 2), True, False), ((1, 1), False, False)],
    ids=["out of reach", "idle", "slow", "busy"],
)
def test_only_an_input_whose_fetches_fail_is_at_fault(application, fetched, has_run_dry, is_at_fault):
    app, faults = application(), []
    app.create_topic("labels")
    app.send("labels", [b"{}"] * 3)
    with closing(Ends(app.topology)) as ends:
        check = DeliveryCheck(ends)
        for end in fetched:
            check.has_run_dry = has_run_dry
            faults.append(bool(check.fault({(app.topic("labels"), 0): end})))

    assert faults == [False, is_at_fault]
