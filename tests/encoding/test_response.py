"""The target's family, and the columns that play a role beside it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import interplay
from interplay import InputError, measures
from interplay._data.prepare import prepare

ROWS = 400


def book():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 2, (2, ROWS))
    years = random.uniform(0.1, 2, ROWS)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "age": random.uniform(18, 80, ROWS),
            "shop": [f"s{at % 100}" for at in range(ROWS)],
            "years": years,
            "claims": random.poisson(years * (1 + (a ^ b))).clip(max=4),
            "cost": random.gamma(4, 1 + (a ^ b)),
            "lapsed": np.where(random.random(ROWS) < 0.2 + 0.5 * a, "yes", "no"),
        }
    )


BOOK = book()


@pytest.mark.parametrize(
    ("target", "options", "family"),
    [
        ("lapsed", {}, "binomial"),
        ("a", {}, "binomial"),
        ("claims", {}, "multinomial"),
        ("cost", {}, "gaussian"),
        ("claims", {"numeric": ["claims"]}, "gaussian"),
        ("claims", {"exposure": "years"}, "poisson"),
        ("claims", {"prediction": "years"}, "poisson"),
        ("a", {"family": "gaussian"}, "gaussian"),
        ("claims", {"family": "tweedie", "power": 1.3}, "tweedie"),
        ("cost", {"family": "binomial", "bins": {"cost": [5]}}, "binomial"),
    ],
)
def test_the_family_decides_between_values_and_classes(target, options, family):
    response = prepare(BOOK, target, cut=False, **options).response
    assert (response.family.name, response.family_given) == (family, "family" in options)
    if family.endswith("nomial"):
        assert response.values is None
        assert len(response.classes) == ROWS
    else:
        assert response.classes is None
        assert "target" not in [notice.kind for notice in response.notices]
        assert np.array_equal(response.values, BOOK[target])
    assert len(prepare(BOOK, target, **options).response.classes) == ROWS


def test_roles_are_read_for_the_kept_rows_and_never_scanned():
    frame = BOOK.assign(shift=np.linspace(-1, 1, ROWS), claims=BOOK["claims"].astype(float))
    frame.loc[0, ["claims", "years", "shop"]] = np.nan
    frame.loc[1:2, ["claims", "years"]] = 0
    table, response, covariates = prepare(
        frame, "claims", exposure="years", offset=frame["shift"], cluster_by="shop", covariates=["age"]
    )
    kept = frame[3:]
    assert (table.schema.names, covariates.schema.names) == (["a", "b", "cost", "lapsed"], ["age"])
    assert table.rows == covariates.rows == response.rows == len(kept)
    np.testing.assert_allclose(response.offset, (kept["shift"] + np.log(kept["years"])).to_frame())
    assert np.array_equal(pd.factorize(response.clusters)[0], pd.factorize(kept["shop"])[0])
    assert response.cluster_count == response.clusters.max() + 1 == 100
    assert [notice.message for notice in response.notices] == [
        "1 row was dropped for lack of a value of 'claims'.",
        "2 rows were dropped for having zero exposure and zero 'claims'.",
    ]


@pytest.mark.parametrize("hold", [list, BOOK.get, lambda names: pl.from_pandas(BOOK[names])])
def test_covariates_are_typed_by_themselves_and_keep_their_levels(hold):
    table, _, covariates = prepare(BOOK, "lapsed", covariates=hold(["age", "shop"]), nominal=True)
    assert not {"age", "shop"} & {*table.schema.names, *dict(table.skipped)}
    assert list(covariates.schema.types) == ["numeric", "nominal"]
    assert np.array(covariates.schema.labels(1))[covariates.column(1)].tolist() == BOOK["shop"].tolist()
    assert np.array_equal(covariates.fine(0).values[covariates.fine(0).codes], BOOK["age"])


def test_covariates_may_be_an_array_and_a_useless_one_is_reported():
    table, _, covariates = prepare(BOOK, "lapsed", covariates=np.column_stack([np.ones(ROWS), BOOK["age"]]))
    assert covariates.schema.names == ["covariate_1"]
    assert "The covariate 'covariate_0' was set aside (constant" in table.notices[-1].message
    assert prepare(BOOK, "lapsed", covariates=[]).covariates is None


def test_one_probability_is_of_the_class_that_it_fits():
    of_yes = 0.2 + 0.5 * BOOK["a"].to_numpy()
    for shares, event in ((of_yes, "yes"), (1 - of_yes, "no")):
        response = prepare(BOOK, "lapsed", prediction=shares).response
        assert response.labels[response.event] == event
        assert np.array_equal(response.actual()[:, 0], BOOK["lapsed"] == event)
        assert np.array_equal(response.prediction[:, 0], shares)
    response = prepare(BOOK, np.where(BOOK["a"], "case", "control")).response
    assert response.labels[response.event] == "case"


def with_cell(name, value):
    return BOOK[name].astype(object if value is None else float).where(BOOK.index != 4, value).to_numpy()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": with_cell("claims", -1), "exposure": "years"}, "target of row 5 is negative, -1"),
        (
            {"target": with_cell("claims", 2), "exposure": with_cell("years", 0)},
            "Row 5 has an exposure of zero",
        ),
        ({"exposure": with_cell("years", -2)}, "exposure of row 5 is negative"),
        ({"exposure": with_cell("years", np.nan)}, "exposure of row 5 is missing"),
        ({"family": "poisson", "offset": with_cell("years", np.nan)}, "offset of row 5 is missing"),
        ({"family": "gaussian", "exposure": "years"}, "needs a log link"),
        ({"target": "lapsed", "exposure": "years"}, "'lapsed' is text"),
        ({"exposure": "years", "prediction": "cost"}, "Drop the exposure"),
        ({"offset": "years", "prediction": "cost"}, "Drop the offset"),
        ({"family": "normal"}, "family is 'normal'"),
        ({"power": 1.5}, "power is for the tweedie family"),
        ({"family": "binomial"}, "needs two classes, but the target 'claims' has 5"),
        ({"target": "cost", "family": "multinomial"}, "needs classes"),
        ({"target": "lapsed", "family": "gaussian"}, "row 1 in column 'lapsed' is '"),
        ({"target": "lapsed", "prediction": "years"}, "from 0 to 1"),
        ({"family": "poisson", "special": {"claims": [4]}}, "has special values"),
        ({"exposure": "years", "covariates": ["years"]}, "both the exposure and the covariates"),
        ({"covariates": BOOK[["claims"]]}, "both the target and the covariates"),
        ({"cluster_by": with_cell("shop", None)}, "cluster of row 5 in 'cluster_by' is missing"),
        ({"cluster_by": "a"}, "'a' has 2 clusters"),
        ({"family": "poisson", "offset": np.linspace(1, 365, ROWS)}, "give it as exposure"),
        ({"target": "lapsed", "offset": np.linspace(1, 365, ROWS)}, "on the logit scale"),
        ({"family": "multinomial", "offset": "years"}, "one for each of the 5 classes"),
    ],
)
def test_a_bad_role_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        prepare(BOOK, **{"target": "claims", **options})


@pytest.mark.parametrize(
    "role", ["target", "frequency", "weight", "exposure", "offset", "prediction", "cluster_by", "covariates"]
)
def test_a_reordered_series_is_refused_in_every_role(role):
    reordered = BOOK["years"].sort_values()
    with pytest.raises(InputError, match=f"{role} has the index of the table, in another order"):
        prepare(BOOK, **{"target": "claims", role: reordered})
    if role != "target":
        with pytest.raises(InputError, match=f"{role} has the index of the target, in another order"):
            prepare(BOOK[["a", "b"]].to_numpy(), BOOK["claims"], **{role: reordered})


def test_measures_refuse_a_reordered_series():
    reordered = BOOK["b"].sort_values()
    with pytest.raises(InputError, match="place 2 has the index of the first, in another order"):
        measures.mutual_information(BOOK["a"], reordered)
    with pytest.raises(InputError, match="weight has the index"):
        measures.entropy(BOOK["a"], weight=reordered)
    assert measures.mutual_information(reordered, reordered) == measures.entropy(BOOK["b"])


def scan(target, **options):
    return interplay.analyze(BOOK[["a", "b", "age"]], target, **options).pairs


def suggest(target, **options):
    return interplay.suggest_terms(
        BOOK[["a", "b", "age"]], target, np.full(ROWS, np.median(target)), **options
    )


@pytest.mark.parametrize("call", [scan, suggest])
def test_extreme_magnitudes_give_the_unscaled_answer_or_are_refused(call):
    cost = BOOK["cost"].to_numpy()
    for target in (cost * 1e-200, cost * 1e160, with_cell("cost", 1e308)):
        with pytest.raises(InputError, match=r"too (large|small) to compute with"):
            call(target)
    for size in (1e-300, 1e308):
        with pytest.raises(InputError, match="frequency reaches"):
            call(cost, frequency=np.full(ROWS, size))
        pd.testing.assert_frame_equal(
            call(cost, weight=np.full(ROWS, size)), call(cost, weight=np.ones(ROWS))
        )
    tests = call(cost).filter(regex="p$")
    assert tests.min(axis=None) < 1e-6
    for scale in (1e-45, 1e6):
        pd.testing.assert_frame_equal(call(cost * scale).filter(regex="p$"), tests, rtol=1e-4, atol=0)


@pytest.mark.parametrize("size", [1e-300, 1e308])
@pytest.mark.parametrize("option", ["frequency", "weight"])
def test_measures_ignore_the_size_of_weights(option, size):
    columns = BOOK["a"], BOOK["b"], BOOK["claims"]
    assert measures.interaction_gain(*columns) > 0.01
    assert measures.interaction_gain(*columns, **{option: np.full(ROWS, size)}) == pytest.approx(
        measures.interaction_gain(*columns)
    )


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["yes", "no", "NA"], ["no", "yes"]),
        (["good", "bad", "?", "#N/A"], ["bad", "good"]),
        (["EU", "AS", "NA"], ["AS", "EU", "NA"]),
        (["+", "-", "None"], ["+", "-", "None"]),
    ],
)
def test_a_word_for_a_gap_is_no_class(cells, classes):
    response = prepare({"a": np.arange(24) % 5, "y": np.resize(cells, 24)}, "y").response
    assert (response.labels, response.rows) == (classes, 24 * len(classes) // len(cells))


def test_a_first_row_of_data_is_told_from_a_class_named_like_its_column():
    frame = pd.DataFrame(
        {"39": [39, 50] * 4, "red": ["red", "blue"] * 4, "survived": ["survived", "died"] * 4}
    )
    with pytest.raises(InputError, match="header=False"):
        prepare(frame, "survived")
    assert not prepare(frame.set_axis(["age", "hair", "survived"], axis=1), "survived").response.notices


@pytest.mark.parametrize("rate", [0.1, 1, 50])
def test_the_logarithm_of_an_exposure_is_taken_for_one(rate):
    random = np.random.default_rng(0)
    offset, mean = np.log(BOOK["years"].to_numpy()), rate * BOOK["years"] * (1 + BOOK["a"])
    for target in (random.poisson(2 * mean), random.gamma(4, mean)):
        assert prepare(BOOK[["a", "b"]], target, offset=offset).response.family.name == "poisson"


def test_an_offset_that_adds_leaves_the_family_alone():
    random = np.random.default_rng(0)
    for known in (random.normal(120, 15, ROWS), random.normal(0, 1, ROWS)):
        amount = 20 + known + random.normal(size=ROWS)
        for target, family in (
            (amount, "gaussian"),
            (amount.round(), "gaussian"),
            (amount - amount.mean(), "gaussian"),
        ):
            assert prepare(BOOK[["a", "b"]], target, offset=known).response.family.name == family
    assert prepare(BOOK, "a", offset=known).response.family.name == "binomial"


def test_a_true_target_is_one_event_in_its_exposure():
    event = (BOOK["claims"] > 0).to_numpy()
    for target in (event, np.where(event, "TRUE", "FALSE")):
        response = prepare(BOOK, target, exposure="years").response
        assert response.family.name == "poisson"
        assert np.array_equal(response.values, event)


SCHOOLING = [2, 1, 1, 3, 2, 6, 4, 22, 17, 30, 29, 198, 39, 53, 21, 68, 12, 19]


@pytest.mark.parametrize(
    ("values", "counts", "family"),
    [
        (range(12, 39), 20, "gaussian"),
        ([0, 1, 2, 3, 4, 5, 8, 10, 12, 15, 20, 25, 30, 40], [300, 9, 30] + [12, 40] * 5 + [20], "gaussian"),
        (range(18), SCHOOLING, "gaussian"),
        (range(18), np.random.default_rng(0).permutation(SCHOOLING), "multinomial"),
        (range(10), 50, "multinomial"),
        (range(1, 27), np.arange(40, 66), "multinomial"),
        ([*range(7), *range(8, 20)], 20, "multinomial"),
    ],
)
def test_whole_numbers_are_classes_only_if_they_look_numbered(values, counts, family):
    target = np.repeat(values, counts)
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(target))})
    assert prepare(frame, target).response.family.name == family
    assert len(prepare(frame, target, family="multinomial").response.labels) == len(values)
