import numba
import numpy as np
import pytest
from river import drift

from stream_app.settings.strategies.detectors import AdwinSettings, EddmSettings, SpcSettings
from stream_app.strategies.papers.detectors.error_tracker import DETECTORS
from stream_app.strategies.papers.detectors.interface import IN_CONTROL, OUT_OF_CONTROL, WARNING

EACH = pytest.mark.parametrize("settings", [SpcSettings(), EddmSettings(), AdwinSettings()], ids=lambda s: s.kind)


@numba.njit
def observe(detector, is_wrong):
    return detector.observe(is_wrong)


def until_drift(settings, mistakes):
    """Each label's status up to the first drift, and the suspects at the end."""
    detector, statuses = DETECTORS[settings.kind](settings), []
    for is_wrong in mistakes:
        status, warning_window = observe(detector, bool(is_wrong))
        statuses.append(status)
        if status == OUT_OF_CONTROL:
            break
    return statuses, warning_window


def rivers_until_drift(detector, mistakes):
    statuses = []
    for is_wrong in mistakes:
        detector.update(int(is_wrong))
        if detector.drift_detected:
            return [*statuses, OUT_OF_CONTROL]
        statuses.append(WARNING if getattr(detector, "warning_detected", False) else IN_CONTROL)
    return statuses


def rising_error(seed, before=0.2, after=0.6):
    return np.random.default_rng(seed).random(2000) < np.repeat([before, after], 1000)


def test_algorithm_1_by_hand():
    # After 10 errors in 100 labels, p_min = 0.1 and s_min = 0.03: the levels are 0.16 and 0.19.
    # Further errors give p + s = 0.1399, 0.1495, 0.1589, 0.1681, 0.1770, 0.1857, 0.1941.
    mistakes = ([1] + [0] * 9) * 10 + [1] * 20
    statuses, warning_window = until_drift(SpcSettings(), mistakes)
    assert statuses == [IN_CONTROL] * 103 + [WARNING] * 3 + [OUT_OF_CONTROL]
    assert warning_window == 4


def test_a_warning_that_ends_forgets_its_suspects():
    # Four errors reach 0.1681, and p + s is back under 0.16 at the sixth right prediction: 14 of 110 give 0.1590.
    statuses, warning_window = until_drift(SpcSettings(), ([1] + [0] * 9) * 10 + [1] * 4 + [0] * 6)
    assert statuses[103:] == [WARNING] * 6 + [IN_CONTROL]
    assert warning_window == 0


@EACH
def test_one_error_after_a_thousand_right_predictions_is_no_alarm(settings):
    assert set(until_drift(settings, [0] * 1000 + [1] + [0] * 100)[0]) == {IN_CONTROL}


@pytest.mark.parametrize("settings", [SpcSettings(), AdwinSettings()], ids=lambda s: s.kind)
def test_a_perfect_start_does_not_blind_a_detector(settings):
    assert until_drift(settings, [0] * 1000 + [1] * 40)[0][-1] == OUT_OF_CONTROL


@EACH
def test_a_fall_in_error_is_no_drift(settings):
    assert OUT_OF_CONTROL not in until_drift(settings, [1, 0, 1, 0, 0] * 200 + ([1] + [0] * 19) * 100)[0]


@pytest.mark.parametrize("seed", range(10))
def test_every_status_of_spc_is_that_of_rivers_ddm(seed):
    statuses = until_drift(SpcSettings(), rising_error(seed))[0]
    assert statuses[-1] == OUT_OF_CONTROL
    assert statuses == rivers_until_drift(drift.binary.DDM(), rising_error(seed))


@pytest.mark.parametrize("seed", range(10))
def test_eddm_warns_and_alarms_when_rivers_does(seed):
    # Warnings may end sooner: River's lasts through an error that sets a new widest gap.
    ours = until_drift(EddmSettings(), rising_error(seed))[0]
    rivers = rivers_until_drift(drift.binary.EDDM(), rising_error(seed))
    assert np.flatnonzero(ours)[0] == np.flatnonzero(rivers)[0]
    assert ours.index(OUT_OF_CONTROL) == rivers.index(OUT_OF_CONTROL)


@pytest.mark.parametrize("seed", range(10))
def test_adwin_alarms_when_rivers_does_and_places_the_change(seed):
    mistakes = rising_error(seed)
    statuses, warning_window = until_drift(AdwinSettings(), mistakes)
    assert statuses == rivers_until_drift(drift.ADWIN(), mistakes)
    assert len(statuses) - warning_window == pytest.approx(1000, abs=64)


def test_adwin_measures_a_rise_from_the_level_that_it_fell_to():
    mistakes = [1, 0] * 1000 + ([1] + [0] * 19) * 50 + [1, 0, 0] * 100
    statuses = until_drift(AdwinSettings(), mistakes)[0]
    assert statuses[-1] == OUT_OF_CONTROL
    assert 3000 < len(statuses) < 3200
