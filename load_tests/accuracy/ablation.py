"""What each part of the default strategy is worth."""

from pathlib import Path

import numpy as np

from load_tests.accuracy.business import CONTESTS, Contest, reprise_scores
from load_tests.harness.backtests import table
from stream_app.strategies.adaptive.members import MEMBERS
from stream_app.strategies.adaptive.tabular.stage import TABULAR_PARTS


def _business(*streams: str) -> list[Contest]:
    return [contest for contest in CONTESTS if contest.stream in streams]


def _by_accuracy(*streams: str, delay: int = 250) -> list[Contest]:
    return [Contest(stream, "accuracy", delay) for stream in streams]


GROUPS = {
    "Fraud": _business("payments_raw", "payments_engineered", "ad_installs"),
    "Business": _business("bank_marketing", "food_inspections", "hotel_bookings", "rain_stations", "it_incidents"),
    "Tables": _by_accuracy("electricity", "weather", "insects_gradual", "covertype_15k")
    + _by_accuracy("airlines_2007", "occupancy", "outdoor", "gas_sensor_partial"),
    "Text": _by_accuracy("enron_farmer-d", "enron_lokay-m", delay=0)
    + _by_accuracy("spam_corpus", "spam_850", "banking77", "curl_commits"),
    "Recurring tables": _by_accuracy("recurring_hidden", "recurring_visible", "recurring_rules"),
    "Recurring text": _by_accuracy("usenet_recurrent_rebuilt")
    + _by_accuracy("emailing_list_rebuilt", "usenet1", delay=0),
}
ABLATIONS = {
    "The pool": "strategy.max_concepts=1",
    "The label-free vote": "strategy.label_free_vote=false",
    **{f"`{part}`": f"strategy.without={part}" for part in (*MEMBERS, *TABULAR_PARTS)},
}


def ablation_table(folder: Path) -> str:
    contests = [contest for group in GROUPS.values() for contest in group]
    ends = np.cumsum([len(group) for group in GROUPS.values()])[:-1]

    def scores(*overrides: str) -> np.ndarray:
        return np.array([reprise_scores(folder, contest, *overrides)[contest.measure] for contest in contests])

    whole = scores()
    rows = [("Nothing", *(f"{group.mean():.1f}" for group in np.split(whole, ends)), "")]
    for title, override in ABLATIONS.items():
        change = scores(override) - whole
        worst = f"{change.min():+.1f} on {contests[change.argmin()].stream}"
        rows.append((title, *(f"{group.mean():+.1f}" for group in np.split(change, ends)), worst))
    return table("The mean score, and its change with one part taken out", ["Without", *GROUPS, "Most lost"], rows)
