"""Read the predictions of the user's own model, and match them to the target's family and classes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from interplay._arrays import Floats
from interplay._data.coders import NominalCoder
from interplay._data.response import Response
from interplay._data.roles import amounts, gather
from interplay._data.streamed_cells import Batches
from interplay._data.summary import Summary, is_whole
from interplay._data.table import ByRows, Notice, extremes, spans_of
from interplay._errors import InputError
from interplay._io.cells.text import read_numbers
from interplay._io.columns import Column
from interplay._io.tables import RawTable
from interplay._stats.families import FAMILIES, Family
from interplay._stats.information import ratio

MOST_CLASSES = 20
_LEAST_PROBABILITY = 1e-9
_CLEARLY_BETTER = 2.0  # in log-likelihood
_ROUNDING = 0.02  # Probabilities that were saved with two decimals do not add up to one.
_SURELY_OFF = 4  # standard errors


def read(raw: RawTable, columns: Sequence[Batches], target: Column, kept: ByRows | None) -> ByRows:
    """A spreadsheet writes 0.153 as 15.3%. That is 15.3 only beside a target in percent."""
    in_percent = [one.sample.reading.notation.unit == "%" != target.reading.notation.unit for one in columns]
    batches = zip(*(amounts(one, "prediction", kept) for one in columns), strict=True)
    parts = (np.column_stack(batch) / np.where(in_percent, 100, 1) for batch in batches)
    return gather(raw, parts, np.float64, len(columns))


def guessed_family(summaries: Callable[[], Iterator[Summary]], predicted: ByRows) -> Family:
    if predicted[:1].shape[1] > 1:
        return FAMILIES["multinomial"]
    some = {value for summary in summaries() for value in summary.values[:3].tolist()}
    if next(summaries()).is_text:
        # Numbers with a stray word among them are no classes: reading them as numbers names that cell.
        votes = sum(
            own.counts @ (np.isfinite(read_numbers(own.values, own.notation)[0]) - 0.5) for own in summaries()
        )
        return FAMILIES["gaussian" if len(some) > 2 and votes > 0 else "binomial"]
    low, high = extremes(predicted)
    if len(some) == 2 and low >= 0 and high <= 1:
        return FAMILIES["binomial"]
    are_counts = min(some) >= 0 and low > 0 and all(is_whole(own.values) for own in summaries())
    return FAMILIES["poisson" if are_counts else "gaussian"]


def attached(raw: RawTable, response: Response, predicted: ByRows, names: Sequence[str]) -> Response:
    """Give the response its predictions. `predicted` has a column for each of `names`."""
    family = response.family
    if not family.has_classes and len(names) > 1:
        raise InputError(
            f"There are {len(names)} predictions for each row. The {family.name} family takes one."
        )
    low, high = extremes(predicted)
    if (family.has_classes and (low < 0 or high > 1)) or (family.scale == "log" and low <= 0):
        wanted = "from 0 to 1" if family.has_classes else "above zero, as means and not logs"
        raise InputError(
            f"The prediction {' or '.join(map(repr, dict.fromkeys(names)))} holds "
            f"{high if family.has_classes and high > 1 else low:g}, but the {family.name} family needs "
            f"values {wanted}. Correct those rows, or choose another family."
        )
    if not family.has_classes:
        response = replace(response, prediction=predicted)
    elif len(response.labels) == 2 and len(names) == 1:
        response = _of_one_class(raw, response, predicted)
    else:
        response = _of_each_class(raw, response, predicted, names)
    return replace(response, notices=[*response.notices, *_level_notices(response)])


def _batches(response: Response) -> Iterator[tuple[slice, Floats]]:
    """Each batch with its weights. Sampling weights average one."""
    spans, weights = spans_of(response.rows, 1 << 16), response.weights
    if weights is None:
        return ((span, np.ones(span.stop - span.start)) for span in spans)
    scale = response.count / sum(float(weights[span].sum()) for span in spans)
    return ((span, weights[span] * scale) for span in spans)


def _of_one_class(raw: RawTable, response: Response, predicted: ByRows) -> Response:
    clipped = (
        predicted[span].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY) for span in spans_of(response.rows)
    )
    shares = gather(raw, clipped, np.float64, 1)
    # How much better the probabilities fit as those of the usual event than as those of the other class.
    lead = sum(
        (weights @ ((2 * response.actual(span) - 1) * response.family.link(shares[span]))).item()
        for span, weights in _batches(response)
    )
    return replace(response, prediction=shares, event=response.event ^ (lead < -_CLEARLY_BETTER))


def _of_each_class(raw: RawTable, response: Response, predicted: ByRows, names: Sequence[str]) -> Response:
    labels = response.labels
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"The target {response.name!r} has {len(labels):,} distinct values, but predictions can be of "
            f"2 to {MOST_CLASSES} classes. Choose another target or family."
        )
    is_text = isinstance(response.coder, NominalCoder) and not response.coder.from_numbers
    usual = sorted(labels) if is_text else labels
    if len(names) != len(labels):
        raise InputError(
            f"The target {response.name!r} has {len(labels)} classes, but each row has {len(names)} "
            f"predicted. Give a probability for each of {', '.join(map(repr, usual))}, or choose another "
            "family."
        )
    # Names such as ``p_low`` go with the classes that they end in.
    ends = [max((one for one in labels if name.endswith(one)), key=len, default="") for name in names]
    order = [(ends if set(ends) == set(labels) else usual).index(one) for one in labels]

    def normalized(span: slice) -> Floats:
        totals = predicted[span].sum(axis=1)
        if (off := abs(totals - 1) > _ROUNDING + 0.005 * len(labels)).any():
            raise InputError(
                f"A row's predictions add up to {totals[off][0]:g}. Give probabilities that sum to 1."
            )
        shares = predicted[span][:, order].clip(_LEAST_PROBABILITY)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    shares = gather(raw, map(normalized, spans_of(response.rows)), np.float64, len(labels))
    response = replace(response, family=FAMILIES["multinomial"], prediction=shares)
    # The log-likelihood of each class's rows by each column of predictions.
    fits = np.zeros((len(labels), len(labels)))
    for span, weights in _batches(response):
        fits += (response.actual(span) * weights[:, None]).T @ np.log(shares[span])
    gains = fits + fits.T - fits.diagonal() - fits.diagonal()[:, None]
    if gains.max() > _CLEARLY_BETTER + 0.05 * response.count:
        one, other = (labels[at] for at in divmod(int(gains.argmax()), len(labels)))
        raise InputError(
            f"The predictions for {one!r} and {other!r} fit far better when exchanged. Give them in the "
            f"order {', '.join(map(repr, usual))}, or with names that end in their classes."
        )
    return response


def _level_notices(response: Response) -> list[Notice]:
    """No term shows that all predictions are too high or too low, since each is judged beside a constant."""
    assert response.prediction is not None
    actual, expected, variance = np.zeros((3, response.outputs))
    for span, weights in _batches(response):
        own, predicted = response.actual(span), response.prediction[span]
        actual += weights @ own
        expected += weights @ predicted
        variance += (weights**2 if response.weighting == "weight" else weights) @ (own - predicted) ** 2
    misses = abs(actual - expected)
    deviates = ratio(misses * (misses > 1e-9 * abs(actual)), np.sqrt(variance))  # Less is rounding error.
    if deviates.max() <= _SURELY_OFF:
        return []
    at = int(deviates.argmax())
    mean, predicted_mean = actual[at] / response.count, expected[at] / response.count
    what = "The mean of"
    if response.family.has_classes:
        what = f"The share of {response.labels[at if response.outputs > 1 else response.event]!r} in"
    message = (
        f"{what} {response.name!r} is {mean:.4g}, but {predicted_mean:.4g} is predicted. "
        "Check that the predictions are means, with any exposure included."
    )
    return [Notice("level", (response.name,), message)]
