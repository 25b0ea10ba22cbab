"""Linear discriminant analysis, online, for vectors that are roughly standardised.

Class means and one shared covariance learn far more from a few labels than gradient steps do. A class scores by the
cosine to its mean in the whitened space. Softmax regression then learns a temperature, and corrects the scores.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored
from stream_app.strategies.adaptive import covariance
from stream_app.strategies.adaptive.arithmetic import NEGLIGIBLE, add_scaled, clear, dot, to_residuals
from stream_app.strategies.adaptive.covariance import BLOCK, packed_size
from stream_app.strategies.adaptive.member import Update

WIDEST = 8192  # bounds a discriminant in bytes, and a refit in time
REMEMBERED_LABELS = 500  # of each class: more give a steadier mean, and follow a drift later
REMEMBERED_RESIDUALS = 4096  # for the covariance. From half of this on, one residual in RESIDUAL_STRIDE is enough.
RESIDUAL_STRIDE = 4
LONGEST_FIT = 1024  # labels between refits: CPU for fresher directions
PRIOR_LABELS = 0.5  # draws the mean of a class with few labels towards the centre
CORRECTION_RATE, BIAS_RATE = 1.0, 0.05  # higher follow a change sooner, and are noisier
LEAST_TEMPERATURE_RATE = 0.005
CATCH_UP_LABELS = 10  # for each class, until which a discriminant that began after its model is toned down
LEAST_RELEVANCE = 0.01
RARE_LABELS = 3

FIT = record(
    labels=np.int64,
    refit_at=np.int64,
    width=np.int64,  # that has been fitted
    residuals=np.float32,  # in the scatter matrix
    sharpness=np.float32,  # one over the temperature
    sharpness_squares=np.float32,  # of its gradients
    trust=np.float32,
)
CLASS = record(labels=np.int64, refit_at=np.int64, bias=np.float32, cosine=np.float32)  # to the latest example
MEAN, DIRECTION, CORRECTION = range(3)
SCATTER, FACTOR = range(2)
INPUT, CENTRED, SPARE = range(3)

_WORKSPACE = np.zeros((3, WIDEST), np.float32)


@stored(
    fit=RecordArray(FIT, "labels refit_at width residuals sharpness sharpness_squares trust", 1),
    classes=RecordArray(CLASS, "labels refit_at bias cosine", None),
    vectors=Values(np.float32, None, 3, None),
    centre=Values(np.float32, None),
    matrices=Values(np.float32, 2, None),
    workspace=NOT_STORED,
)
class Discriminant(NamedTuple):
    fit: Array
    classes: Array
    vectors: Array  # [class, MEAN or DIRECTION or CORRECTION, dimension]
    centre: Array
    matrices: Array  # [SCATTER or FACTOR], packed as `covariance` says
    workspace: Array  # its user puts each vector in row INPUT

    @classmethod
    def create(cls) -> Discriminant:
        floats = (np.zeros(shape, np.float32) for shape in ((0, 3, 0), 0, (2, 0)))
        return cls(single(FIT), np.zeros(0, CLASS), *floats, _WORKSPACE)  # type: ignore[call-arg]

    def is_consistent(self) -> bool:
        width = len(self.centre)
        has_shapes = self.vectors.shape == (len(self.classes), 3, width) and self.matrices.shape[1] == packed_size(
            width
        )
        return has_shapes and 0 <= self.fit["width"][0] <= width <= WIDEST

    def reserved(self, classes: int, width: int) -> Discriminant:
        width = max(width, len(self.centre))
        if width == 0 or (classes <= len(self.classes) and width == len(self.centre)):
            return self
        by_class = grown(self.classes, classes)
        return self._replace(
            classes=by_class,
            vectors=resized(self.vectors, len(by_class), 3, width),
            centre=resized(self.centre, width),
            matrices=resized(self.matrices, 2, packed_size(width)),
        )

    def forget_rare_classes(self) -> None:
        """For an erasure: the mean of so few instances is much like a copy of them."""
        is_rare = self.classes["labels"] <= RARE_LABELS
        self.classes["labels"][is_rare] = self.classes["refit_at"][is_rare] = self.vectors[is_rare] = 0


@part
def restart(model: Discriminant) -> None:
    model.fit[0].labels = model.fit[0].refit_at = model.fit[0].width = model.fit[0].residuals = 0
    for label in range(len(model.classes)):
        model.classes[label].labels = model.classes[label].refit_at = model.classes[label].bias = 0
        for row in range(3):
            clear(model.vectors[label, row])
    clear(model.matrices[SCATTER])


@part
def _centre_input(model: Discriminant) -> None:
    vector, centred = model.workspace[INPUT], model.workspace[CENTRED]
    for at in range(model.fit[0].width):
        centred[at] = vector[at] - model.centre[at]


@part
def discriminate(model: Discriminant, logits: Array) -> None:
    fit = model.fit[0]
    _centre_input(model)
    centred = model.workspace[CENTRED, : fit.width]
    for label in range(len(logits) if fit.width > 0 else 0):
        direction, correction, total = model.vectors[label, DIRECTION], model.vectors[label, CORRECTION], np.float32(0)
        for at in range(len(centred)):
            total += (fit.sharpness * direction[at] + correction[at]) * centred[at]
        logits[label] = fit.trust * (total + model.classes[label].bias)


@part
def train_discriminant(model: Discriminant, width: int, update: Update) -> None:
    """`width` never falls."""
    fit, own, classes = model.fit[0], model.classes[update.label], update.classes
    if fit.labels == 0:
        fit.sharpness = fit.sharpness_squares = 1
    fit.labels += 1
    fit.trust = min(1.0, fit.labels / min(update.replay.progress.learned, CATCH_UP_LABELS * classes)) ** 2
    # It has not seen this label yet, so its error is an honest one to learn from.
    if own.labels > 0 and fit.width > 0:
        _correct(model, update)
    own.labels += 1
    mean, residual = model.vectors[update.label, MEAN, :width], model.workspace[INPUT, :width]
    add_scaled(residual, mean, np.float32(-1))
    rate = np.float32(1 / min(own.labels, REMEMBERED_LABELS))
    add_scaled(mean, residual, rate)
    if own.labels > 1 and (fit.residuals < REMEMBERED_RESIDUALS / 2 or fit.labels % RESIDUAL_STRIDE == 0):
        fit.residuals += 1
        covariance.add_outer_product(model.matrices[SCATTER], residual, np.float32(1) - rate)
    is_due = fit.labels >= fit.refit_at
    if is_due:
        fit.refit_at, fit.width = fit.labels + min(LONGEST_FIT, 1 + fit.labels // 3), width
        _refit(model, classes)
    for label in range(classes):
        if is_due or (label == update.label and own.labels >= own.refit_at):
            _refit_class(model, label)


@part
def _correct(model: Discriminant, update: Update) -> None:
    """One step of softmax regression. The temperature's step is normalised, as in RMSProp."""
    fit, residuals = model.fit[0], update.scratch.scores[: update.classes]
    _centre_input(model)
    centred, gradient = model.workspace[CENTRED, : fit.width], np.float32(0)
    for label, own in enumerate(model.classes[: update.classes]):
        own.cosine = dot(model.vectors[label, DIRECTION], centred)
        residuals[label] = fit.sharpness * own.cosine + dot(model.vectors[label, CORRECTION], centred) + own.bias
    to_residuals(residuals, update.label)
    for label in range(len(residuals)):
        gradient += residuals[label] * model.classes[label].cosine
    fit.sharpness_squares += 0.01 * (gradient * gradient - fit.sharpness_squares) + 1e-6
    rate = max(LEAST_TEMPERATURE_RATE, 0.3 / math.sqrt(fit.labels + 10))
    fit.sharpness = max(0.0, fit.sharpness + rate * gradient / math.sqrt(fit.sharpness_squares))
    rate = 2 * CORRECTION_RATE / (float(dot(centred, centred)) + max(fit.width, BLOCK))
    for label in range(len(residuals)):
        model.classes[label].bias += BIAS_RATE * residuals[label]
        if abs(residuals[label]) > NEGLIGIBLE:
            add_scaled(model.vectors[label, CORRECTION, : fit.width], centred, np.float32(rate * residuals[label]))


@part
def _weight(own: Record) -> np.float32:
    return np.float32(min(own.labels, REMEMBERED_LABELS))


@part
def _refit(model: Discriminant, classes: int) -> None:
    fit = model.fit[0]
    centre, between = model.centre[: fit.width], model.workspace[SPARE, : fit.width]
    total, seen = np.float32(0), 0
    for label in range(classes):
        total, seen = total + _weight(model.classes[label]), seen + (model.classes[label].labels > 0)
    clear(centre)
    clear(between)
    for label in range(classes):
        add_scaled(centre, model.vectors[label, MEAN], _weight(model.classes[label]) / total)
    for label in range(classes):
        mean, weight = model.vectors[label, MEAN], _weight(model.classes[label]) / np.float32(max(1, seen - 1))
        for at in range(len(between)):
            between[at] += weight * (mean[at] - centre[at]) ** 2
    for first in range(0, fit.width, BLOCK):
        scatter, factor = (model.matrices[SCATTER, packed_size(first) :], model.matrices[FACTOR, packed_size(first) :])
        variances = model.workspace[CENTRED, : min(BLOCK, fit.width - first)]
        shrinkage = covariance.estimate(scatter, fit.residuals, variances)
        _discount_irrelevant(variances, between[first:], max(1, seen - 1), shrinkage)
        covariance.factorise(scatter, (1 - shrinkage) / max(1.0, fit.residuals), variances, factor)
    if fit.residuals > REMEMBERED_RESIDUALS:
        fit.residuals /= 2
        add_scaled(model.matrices[SCATTER], model.matrices[SCATTER], np.float32(-0.5))


@part
def _discount_irrelevant(variances: Array, between: Array, degrees: int, independence: float) -> None:
    """Raises the variance of a dimension whose class means differ little more than by chance (James and Stein).

    A dimension shares its block's F-ratio, unless its own stands out. So neither a weak signal in all dimensions nor a
    strong one in a few is lost in the noise. Among correlated dimensions that ratio says little, and counts for less.
    """
    outstanding, usual = 1 + 2 * math.sqrt(6 / degrees) + 12 / degrees, 0.0
    for at in range(len(variances)):
        usual += min(between[at] / variances[at], 2 * outstanding) / len(variances)
    for at in range(len(variances)):
        ratio = max(usual, between[at] / variances[at] / outstanding, 1.0)
        variances[at] *= 1 + independence * (1 / max(LEAST_RELEVANCE, 1 - 1 / ratio) - 1)


@part
def _refit_class(model: Discriminant, label: int) -> None:
    own, width = model.classes[label], model.fit[0].width
    own.refit_at = own.labels + 1 + int(_weight(own)) // 8
    direction, mean = model.vectors[label, DIRECTION, :width], model.vectors[label, MEAN]
    for at in range(width):
        direction[at] = mean[at] - model.centre[at]
    length = math.sqrt(covariance.solve(model.matrices[FACTOR], direction)) + 1e-3
    gain = np.float32(math.sqrt(own.labels / (own.labels + PRIOR_LABELS)) / length)
    for at in range(width):
        direction[at] *= gain
