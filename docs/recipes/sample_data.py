"""Prints generated data for a recipe: `python docs/recipes/sample_data.py payments|tickets|loans`."""

import csv
import json
import random
import sys
from datetime import datetime, timedelta

TOPICS = {
    "billing": "invoice refund charged card price receipt overdue vat discount statement",
    "access": "login password locked reset token account expired invite permission sso",
    "delivery": "parcel late courier tracking address damaged missing return warehouse customs",
}
SMALL_TALK = "hello please my the is not we again today help thanks our it still since"


def payments(chance: random.Random) -> None:
    """Half a year. A stolen card spends far more than its holder does, and a few terminals are crooked.

    Fraud is charged back within three weeks, and nothing is ever heard of the rest.
    """
    out = csv.writer(sys.stdout)
    out.writerow(["id", "timestamp", "customer", "terminal", "amount", "channel", "label", "label_timestamp"])
    for row in range(40_000):
        time = datetime(2026, 1, 1) + timedelta(seconds=390 * row)
        customer, terminal, is_stolen = chance.randrange(300), chance.randrange(200), chance.random() < 0.012
        usual = 10 * 1.01**customer
        amount = usual * chance.lognormvariate(1.5 if is_stolen else 0, 0.35)
        channel = "web" if chance.random() < (0.8 if is_stolen else 0.4) else "shop"
        is_fraud = is_stolen or (terminal < 3 and chance.random() < 0.4)
        outcome = ["chargeback", time + timedelta(days=chance.randint(2, 21))] if is_fraud else ["", ""]
        out.writerow([f"h{row}", time, f"c{customer}", f"t{terminal}", round(amount, 2), channel, *outcome])


def tickets(chance: random.Random) -> None:
    for row in range(3000):
        team = chance.choice(list(TOPICS))
        stray = chance.sample(" ".join(TOPICS.values()).split(), 2)
        words = [*chance.sample(TOPICS[team].split(), 3), *stray, *chance.sample(SMALL_TALK.split(), 4)]
        chance.shuffle(words)
        print(json.dumps({"id": f"t{row}", "features": {"subject": " ".join(words)}, "label": team}))


def loans(chance: random.Random) -> None:
    """Each has a fixed rule's prediction. Half-way, losses begin to follow the rate, which the rule ignores."""
    for row in range(6000):
        debt, rate = chance.gauss(0, 1), chance.gauss(0, 1)
        risk = (debt if row < 3000 else 0.3 * debt + rate) + chance.gauss(0, 0.2)
        features = {"debt_share": round(0.4 + debt / 10, 3), "rate": round(6 + rate, 2)}
        prediction = {"label": "unpaid" if debt > 0.5 else "repaid"}
        label = "unpaid" if risk > 0.5 else "repaid"
        print(json.dumps({"id": f"l{row}", "features": features, "prediction": prediction, "label": label}))


if __name__ == "__main__":
    {"payments": payments, "tickets": tickets, "loans": loans}[sys.argv[1]](random.Random(0))
