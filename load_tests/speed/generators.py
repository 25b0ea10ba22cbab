"""How the rows of each kind of workload are drawn, BLOCK at a time."""

import string
from dataclasses import dataclass
from typing import Any

import numpy as np

from load_tests.speed import ticket_phrases
from load_tests.speed.peers.job import Schema

BLOCK = 5000
CONCEPTS = 4
FIRST_TIME, ROW_MILLISECONDS = 1_767_225_600_000, 1000  # from the start of 2026

Columns = dict[str, list[Any]]


@dataclass(frozen=True, kw_only=True)
class Shape:
    numbers: int = 0
    categories: tuple[int, ...] = ()  # how many values each has
    classes: int = 2


class Generator:
    schema: Schema
    noise = 0.05  # the share of labels that are wrong

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        self._shape, self._random = shape, random

    def block(self, rows: np.ndarray, concepts: np.ndarray) -> tuple[Columns, np.ndarray]:
        """The features of these rows, and the index of each one's class."""
        raise NotImplementedError


class Table(Generator):
    """The class has the highest score: a weighted sum of the features and of one product of two numbers."""

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        super().__init__(shape, random)
        categories = {f"kind{at}": _names("v", size) for at, size in enumerate(shape.categories)}
        self.schema = Schema(_names("class", shape.classes), _names("x", shape.numbers), categories)
        self._scales = 10 ** random.uniform(0, 2, shape.numbers)
        self._weights = random.normal(size=(CONCEPTS, shape.numbers + 1, shape.classes))
        self._weights[:, -1] *= np.sqrt(shape.numbers) / 2
        self._effects = [random.normal(size=(CONCEPTS, size, shape.classes)) for size in shape.categories]

    def block(self, rows: np.ndarray, concepts: np.ndarray) -> tuple[Columns, np.ndarray]:
        numbers = self._random.normal(size=(BLOCK, self._shape.numbers))
        terms = np.column_stack([numbers, numbers[:, 0] * numbers[:, 1]])
        scores = (terms @ self._weights)[concepts, np.arange(BLOCK)]
        columns = dict(zip(self.schema.numbers, ((numbers + 1) * self._scales).round(3).T.tolist(), strict=True))
        for (name, values), effects in zip(self.schema.categories.items(), self._effects, strict=True):
            chosen = _zipf(self._random, len(values), BLOCK)
            scores += effects[concepts, chosen]
            columns[name] = _picked(values, chosen)
        return columns, scores.argmax(axis=1)


class Mail(Generator):
    """A tenth of a mail's words belong to one of eight topics, and the concept says which class each topic has."""

    VOCABULARY, TOPIC_WORDS, SUBJECT_WORDS, BODY_WORDS = 30_000, 200, 6, 120

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        super().__init__(shape, random)
        self.schema = Schema(_names("class", shape.classes), texts=["subject", "body"])
        letters = random.choice(list(string.ascii_lowercase), (self.VOCABULARY, 9)).tolist()
        lengths = random.integers(3, 10, self.VOCABULARY).tolist()
        self._words = np.array(["".join(word[:length]) for word, length in zip(letters, lengths, strict=True)], object)
        self._topics = random.integers(self.VOCABULARY, size=(8, self.TOPIC_WORDS))
        self._classes = np.array([random.permutation(8) % shape.classes for _ in range(CONCEPTS)])

    def block(self, rows: np.ndarray, concepts: np.ndarray) -> tuple[Columns, np.ndarray]:
        random, shape = self._random, (BLOCK, self.SUBJECT_WORDS + self.BODY_WORDS)
        topics = random.integers(len(self._topics), size=BLOCK)
        own = self._topics[topics[:, None], _zipf(random, self.TOPIC_WORDS, shape)]
        words = self._words[np.where(random.random(shape) < 0.1, own, _zipf(random, self.VOCABULARY, shape))]
        parts = {"subject": words[:, : self.SUBJECT_WORDS], "body": words[:, self.SUBJECT_WORDS :]}
        return {name: list(map(" ".join, part.tolist())) for name, part in parts.items()}, self._classes[
            concepts, topics
        ]


class Payments(Generator):
    """A payment is fraud if its terminal is compromised just then, or its card is stolen and spends more than usual."""

    CUSTOMERS, TERMINALS = 1_000_000, 30_000
    COMPROMISED_SHARE, COMPROMISED_ROWS = 0.006, 100_000
    STOLEN_CARDS, STOLEN_PAYMENTS, STOLEN_FACTOR = 4, 20, 5  # in each block
    noise = 0  # wrong labels would outnumber the frauds

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        super().__init__(shape, random)
        categories = {
            "channel": ["contactless", "chip", "online", "swipe"],
            "country": ["GB", "DE", "FR", "US", "ES", "IT", "NL", "IE", "PL", "SE", "PT", "CH"],
            "merchant_type": _names("mcc", 60),
        }
        self.schema = Schema(
            ["legit", "fraud"], ["amount"], categories, identifiers=["customer", "terminal"], times=["time"]
        )
        self._usual_amounts = random.lognormal(3.3, 0.7, self.CUSTOMERS)
        self._terminal_kinds = {name: _zipf(random, len(values), self.TERMINALS) for name, values in categories.items()}
        # Each terminal is compromised for one spell of a long cycle, so that some start and end all the time.
        self._cycle = round(self.COMPROMISED_ROWS / self.COMPROMISED_SHARE)
        self._phases = random.integers(self._cycle, size=self.TERMINALS)

    def block(self, rows: np.ndarray, concepts: np.ndarray) -> tuple[Columns, np.ndarray]:
        random = self._random
        # Squaring makes some customers and terminals far busier than others.
        customers, terminals = (
            (count * random.random(BLOCK) ** 2).astype(int) for count in (self.CUSTOMERS, self.TERMINALS)
        )
        stolen = random.choice(BLOCK, self.STOLEN_PAYMENTS, replace=False)
        customers[stolen] = random.choice(customers[: self.STOLEN_CARDS], self.STOLEN_PAYMENTS)
        amounts = self._usual_amounts[customers] * random.lognormal(0, 0.4, BLOCK)
        amounts[stolen] *= self.STOLEN_FACTOR
        is_fraud = (rows + self._phases[terminals]) % self._cycle < self.COMPROMISED_ROWS
        is_fraud[stolen] = True
        columns = {
            "time": iso_times(rows),
            "customer": [f"c{number:07}" for number in customers.tolist()],
            "terminal": [f"t{number:05}" for number in terminals.tolist()],
            "amount": amounts.round(2).tolist(),
        }
        for name, values in self.schema.categories.items():
            columns[name] = _picked(values, self._terminal_kinds[name][terminals])
        return columns, is_fraud.astype(int)


class Tickets(Generator):
    """A queue for each product and problem. Each concept sends the tickets of one product to other queues."""

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        super().__init__(shape, random)
        products, problems = ticket_phrases.PRODUCTS, ticket_phrases.PROBLEMS
        self.schema = Schema([f"{product}_{problem}" for product in products for problem in problems], texts=["text"])
        self._sentences = [
            [sentence.format(name) for name in names for sentence in sentences]
            for names in products.values()
            for sentences in problems.values()
        ]
        queues = np.tile(np.arange(len(self._sentences)), (CONCEPTS, 1)).reshape(CONCEPTS, len(products), -1)
        for concept in range(CONCEPTS):
            random.shuffle(queues[concept, concept])
        self._queues = queues.reshape(CONCEPTS, -1)

    def block(self, rows: np.ndarray, concepts: np.ndarray) -> tuple[Columns, np.ndarray]:
        random = self._random
        topics = random.integers(len(self._sentences), size=BLOCK)
        sentences = np.array(self._sentences)[topics, random.integers(len(self._sentences[0]), size=BLOCK)]
        openings, times, endings = (
            random.choice(phrases, BLOCK)
            for phrases in (ticket_phrases.OPENINGS, ticket_phrases.TIMES, ticket_phrases.ENDINGS)
        )
        texts = [" ".join(filter(None, parts)) for parts in zip(openings, sentences, times, endings, strict=True)]
        return {"text": texts}, self._queues[concepts, topics]


class Embeddings(Generator):
    """Unit vectors around their topic's centre, with correlated noise. Each concept swaps two topics' classes."""

    FACTORS, CENTRE_SCALE = 32, 0.2

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        super().__init__(shape, random)
        self.schema = Schema(_names("class", shape.classes), vectors={"embedding": shape.numbers})
        self._centres = random.normal(0, self.CENTRE_SCALE, (shape.classes, shape.numbers))
        self._loadings = random.normal(0, self.FACTORS**-0.5, (self.FACTORS, shape.numbers))
        self._classes = np.tile(np.arange(shape.classes), (CONCEPTS, 1))
        for classes in self._classes:
            pair = random.choice(shape.classes, 2, replace=False)
            classes[pair] = pair[::-1]

    def block(self, rows: np.ndarray, concepts: np.ndarray) -> tuple[Columns, np.ndarray]:
        random = self._random
        topics = random.integers(self._shape.classes, size=BLOCK)
        vectors = self._centres[topics] + random.normal(size=(BLOCK, self.FACTORS)) @ self._loadings
        vectors += random.normal(size=vectors.shape)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return {"embedding": vectors.round(6).tolist()}, self._classes[concepts, topics]


def event_times(rows: Any) -> Any:
    """In milliseconds since 1970."""
    return FIRST_TIME + ROW_MILLISECONDS * rows


def iso_times(rows: np.ndarray) -> list[str]:
    return np.datetime_as_string(event_times(rows).astype("datetime64[ms]"), "s", "UTC").tolist()


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


def _picked(values: list[str], indices: np.ndarray) -> list[str]:
    return np.array(values, object)[indices].tolist()


def _zipf(random: np.random.Generator, values: int, shape: Any) -> np.ndarray:
    return ((values + 1) ** random.random(shape)).astype(int) - 1
