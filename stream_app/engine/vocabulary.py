"""The shard's names, by number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.events.columns import Texts


class Spellings:
    """A list of names that only ever grows, as a kernel can read it."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._count = names, 0
        self._texts = Texts(np.zeros(0, np.uint8), np.zeros(1, np.int64))

    def texts(self) -> Texts:
        """With spare room at the end."""
        known, count = self._count, len(self._names)
        if count > known:
            new, used = Texts.of(self._names[known:]), self._texts.starts[known]
            data, starts = grown(self._texts.data, used + len(new.data)), grown(self._texts.starts, count + 1)
            data[used : used + len(new.data)], starts[known : count + 1] = new.data, used + new.starts
            self._texts, self._count = Texts(data, starts), count
        return self._texts


class Vocabulary:
    """Entries are only ever added."""

    def __init__(self, models: Sequence[str], classes: Sequence[str], indicators: Sequence[str]) -> None:
        self.models, self.classes, self.indicators = models, classes, indicators
        self.model_spellings, self.class_spellings = Spellings(models), Spellings(classes)

    def model_names(self, numbers: Array) -> list[str]:
        return list(map(self.models.__getitem__, numbers.tolist()))

    def class_names(self, codes: Array) -> list[Any]:
        classes = self.classes
        return [classes[code] if code >= 0 else None for code in codes.tolist()]
