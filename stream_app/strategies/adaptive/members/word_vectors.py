"""A discriminant on the mean of a text's pretrained word vectors, which knows what words mean before any label."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part, record, single
from stream_app.core.erasure import Erasure
from stream_app.core.state.layout import RecordArray, stored
from stream_app.core.text_vectors import DIMENSIONS, mark_of, unpack
from stream_app.strategies.adaptive.discriminant import INPUT, Discriminant, discriminate, restart, train_discriminant
from stream_app.strategies.adaptive.member import Prior, Priors, Query, Sizes, Update

# The marks of two tables: that of the latest instance, and that of the vectors learned. They differ after a change.
MARKS = record(latest=np.int64, learned=np.int64)


@stored(marks=RecordArray(MARKS, "latest learned", 1), discriminant=Discriminant)
class WordVectors(NamedTuple):
    marks: Array
    discriminant: Discriminant

    @staticmethod
    def priors() -> Priors:
        return Priors(generalist=Prior(0.6, 0.1))

    @classmethod
    def create(cls) -> WordVectors:
        return cls(single(MARKS), Discriminant.create())

    @property
    def table(self) -> int:
        """The mark of the table that it has learned from, or 0."""
        return int(self.marks["learned"][0])

    def reserved(self, sizes: Sizes) -> WordVectors:
        return WordVectors(
            self.marks, self.discriminant.reserved(sizes.classes, DIMENSIONS * sizes.shape.has_text_vectors)
        )

    def erased(self, erasure: Erasure) -> WordVectors:
        self.discriminant.forget_rare_classes()
        return self

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        vector, marks = query.row.text_vector, self.marks[0]
        if len(vector) > 0:
            marks.latest = mark_of(vector)
            if marks.latest == marks.learned:
                unpack(vector, self.discriminant.workspace[INPUT])
                discriminate(self.discriminant, logits)

    @part
    def learn(self, update: Update) -> None:
        """Another table starts it afresh, and the instances that waited with the old one's vectors teach it nothing."""
        vector, marks = update.row.text_vector, self.marks[0]
        if len(vector) > 0 and (marks.latest == mark_of(vector) or marks.latest == 0):
            if marks.learned != mark_of(vector):
                marks.learned = mark_of(vector)
                restart(self.discriminant)
            unpack(vector, self.discriminant.workspace[INPUT])
            train_discriminant(self.discriminant, DIMENSIONS, update)
