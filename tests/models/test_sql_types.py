"""The exported query equals `predict`, whatever type a column had in the fit and has in the database."""

from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from databases import in_duckdb, in_sqlite

from interplay import InputError, InteractionClassifier, InteractionRegressor, analyze

ROWS, STEPS = 300, 40
START = pd.Timestamp("1968-11-20")


class Kind(NamedTuple):
    """A column's cell for each step, and its types in a frame, in DuckDB and in PostgreSQL."""

    cell: object
    dtype: object = object
    duckdb: str = "TEXT"
    postgresql: str = "TEXT"
    later: object = None  # the cell in later rows, if it is another
    few: bool = False  # whether it takes only six values


def day(step):
    return START + pd.Timedelta(days=37 * step)


def moment(step):
    return day(step) + pd.Timedelta(seconds=2111.25 * step)


def code(later, duckdb, postgresql, written="{:03}"):
    return Kind(written.format, object, duckdb, postgresql, later, few=True)


KINDS = {
    "float": Kind(lambda n: n / 7 - 2, "float64", "DOUBLE", "DOUBLE PRECISION"),
    "tiny float": Kind(lambda n: n * 1e-9 / 3, "float64", "DOUBLE", "DOUBLE PRECISION"),
    "float32": Kind(lambda n: n / 10, "float32", "FLOAT", "REAL"),
    "nullable float": Kind(lambda n: n * 1e17, "Float64", "DOUBLE", "DOUBLE PRECISION"),
    "integer": Kind(lambda n: n - 9, "Int8", "TINYINT", "SMALLINT"),
    "unsigned": Kind(lambda n: n * n, "UInt32", "UINTEGER", "BIGINT"),
    "long code": Kind(lambda n: 2**60 + n, "Int64", "BIGINT", "BIGINT", few=True),
    "decimal": Kind(lambda n: Decimal(n) / 10, object, "DECIMAL(22, 3)", "NUMERIC(22, 3)"),
    "boolean": Kind(lambda n: n > 2, "boolean", "BOOLEAN", "BOOLEAN", few=True),
    "text": Kind(["a", "it's", "NA", "\u5e74", "%_\\", 'b "c"', "new"].__getitem__, "string", few=True),
    "category": Kind(lambda n: n / 4, "category", "DOUBLE", "DOUBLE PRECISION", few=True),
    "interval": Kind(lambda n: f"({n}, {n + 1}]", "category", few=True),
    "date": Kind(lambda n: day(n).date(), object, "DATE", "DATE"),
    "few dates": Kind(lambda n: day(n).date(), object, "DATE", "DATE", few=True),
    "timestamp": Kind(moment, "datetime64[ns]", "TIMESTAMP_NS", "TIMESTAMP"),
    "zoned": Kind(
        lambda n: moment(n).tz_localize("UTC").tz_convert("Asia/Kolkata"), None, *["TIMESTAMPTZ"] * 2
    ),
    "period": Kind(
        lambda n: day(n).to_period("M"), "period[M]", "DATE", "DATE", lambda n: day(n).date().replace(day=1)
    ),
    "time": Kind(lambda n: time(n // 2, n, n, 250_000), object, "TIME", "TIME"),
    "duration": Kind(lambda n: pd.Timedelta(minutes=131 * n - 400), "timedelta64[ns]", *["INTERVAL"] * 2),
    "long duration": Kind(lambda n: pd.Timedelta(hours=750 * n - 9000), "timedelta64[s]", *["INTERVAL"] * 2),
    "far dates": Kind(lambda n: date(1 + 249 * n, 12, 31), object, "DATE", "DATE"),
    "uuid": Kind(lambda n: UUID(int=10**30 + n), object, "UUID", "UUID", few=True),
    "padded text": Kind(lambda n: "abcdefg"[n] + " \t\xa0\u2003\u202f\u3000\u2009"[n], few=True),
    "code as decimal": code(lambda n: Decimal(f"{n}.00"), "DECIMAL(9, 2)", "NUMERIC(9, 2)"),
    "code as tiny": code(int, "UTINYINT", "SMALLINT"),
    "code as huge": code(int, "HUGEINT", "NUMERIC"),
    "code as float": code(float, "DOUBLE", "REAL"),
    "code unpadded": code(str, "TEXT", "VARCHAR(9)"),
    "code with a point": code(lambda n: n + 0.5, "DOUBLE", "NUMERIC", "{}.50"),
    "text of a percentage": Kind(lambda n: f"{n * 2.5}%"),
    "text of money": Kind(lambda n: f"${n * 130.25 - 900:,.2f}"),
    "text with a comma": Kind(lambda n: f"{n * 70.5:_.1f} \u20ac".replace(".", ",").replace("_", ".")),
    "text with a sign apart": Kind(lambda n: f"{'-+'[n % 2]}\u20ac {n * 3}" + ",5" * (n % 3 == 0)),
    "text with narrow spaces": Kind(lambda n: f"{n * 1111:_},5".replace("_", "\u202f")),
    "text of weights": Kind(lambda n: f"{n * 111:_}.5 kg".replace("_", " ")),
    "comma as decimal": Kind(
        lambda n: f"{n},125"[:-1], object, "DECIMAL(9, 3)", "NUMERIC(9, 3)", lambda n: n + 0.125
    ),
    "text with words": Kind(lambda n: {3: "unknown", 4: "n/a"}.get(n, f"{n}e-2")),
    "text of months": Kind(lambda n: f"{day(n):%Y-%m}"),
    "text of hours": Kind(lambda n: f"{moment(n):%Y-%m-%dT%H}"),
    "text of minutes": Kind(lambda n: f"{moment(n):%Y-%m-%dT%H:%M}"),
    "text with offsets": Kind(lambda n: f"{moment(n):%Y/%m/%d %H:%M:%S}{['Z', '-03:30', ' +0100'][n % 3]}"),
    "text with the day first": Kind(lambda n: f"{day(n):%d.%m.%Y}"),
    "text with a short year": Kind(lambda n: f"{day(n).month}/{day(n).day}/{day(n * 9):%y}"),
    "text of a clock": Kind(lambda n: f"{n // 2}:{n:02}"),
    "text of twelve hours": Kind(lambda n: f"{time(n // 2, n):%I:%M %p}"),
    "text of days": Kind(lambda n: str(pd.Timedelta(hours=5 * n))),
}


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def scored(request):
    """Run a model's query on cells that the database reads from text, as the types of its own."""
    dialect = request.param
    run = {"sqlite": in_sqlite, "duckdb": in_duckdb}.get(dialect) or request.getfixturevalue("in_postgresql")

    def stored(cells, kind):
        if dialect == "sqlite" and cells.dtype.kind in "biuf":
            return cells
        if dialect != "sqlite" and kind.duckdb == "INTERVAL":
            if dialect == "duckdb":  # From a frame, it takes each 30 days as a month.
                return cells
            cells = cells.dt.total_seconds().map("{:.0f} seconds".format, na_action="ignore")
        return pd.Series([None if pd.isna(cell) else str(cell) for cell in cells.array], dtype=object)

    def scored(model, rows, kinds=None, **options):
        kinds = kinds or dict.fromkeys(rows, Kind(str))
        types = {name: getattr(kind, dialect, None) for name, kind in kinds.items()}
        if dialect == "sqlite":  # It has only numbers and text.
            types = {name: "NUMERIC" for name, kind in kinds.items() if kind.postgresql.startswith("NUMERIC")}
            types |= {name: "REAL" for name, kind in kinds.items() if kind.duckdb == "DOUBLE"}
        cells = pd.DataFrame({name: stored(rows[name], kind) for name, kind in kinds.items()})
        found = run(
            model.to_sql(keep="key", dialect=dialect, **options),
            cells.assign(key=range(len(rows))),
            "data",
            types,
        )
        return found.sort_values("key")

    scored.has_float32 = dialect != "sqlite"
    return scored


def column(kind, steps, *, is_later):
    """A step of -1 is a missing cell."""
    cell, dtype = (
        (kind.later, "Int64" if kind.later is int else None)
        if is_later and kind.later
        else (kind.cell, kind.dtype)
    )
    cells = [None if step < 0 else cell(step) for step in steps.tolist()]
    return pd.Series(cells, dtype=dtype)


@pytest.fixture(scope="module", params=range(6))
def case(request):
    """Each kind is in two of the models: one that is smooth, and one of bands or bins."""
    rng = np.random.default_rng(request.param)
    way, part = divmod(request.param, 3)
    kinds = {
        name: KINDS[name] for name in np.random.default_rng(way).permutation(list(KINDS))[part::3].tolist()
    }
    # Later rows have a step that the fit never met.
    steps = [
        {name: rng.integers(-1, (6 if kind.few else STEPS) + more, rows) for name, kind in kinds.items()}
        for more, rows in ((0, ROWS), (1, 120))
    ]
    X, later = (
        pd.DataFrame(
            {name: column(kind, own[name], is_later=own is steps[1]) for name, kind in kinds.items()}
        )
        for own in steps
    )
    y = sum(np.sin(own / own.max() * 4) for own in steps[0].values()) + rng.normal(0, 0.3, ROWS)
    options = {"force": [tuple(kinds)[:2], tuple(kinds)[2:4]], "max_terms": 2}
    options |= {} if way == 0 else {"bins": 20} if part == 1 else {"bands": 4}
    options["special"] = {name: [0.7] for name in kinds if name in ("float32", "decimal")}
    if part == 2:
        return InteractionClassifier(**options).fit(X, y > np.median(y)), later, kinds
    return InteractionRegressor(**options).fit(X, y), later, kinds


@pytest.mark.thinned(4)
def test_the_query_equals_predict_for_every_type(case, scored):
    model, later, kinds = case
    assert not model.contributions(later)[list(kinds)].std().eq(0).any()
    if "float32" in later and not scored.has_float32:
        later = later.astype({"float32": float})
    found = scored(model, later, kinds)
    if hasattr(model, "classes_"):
        np.testing.assert_allclose(found["p_True"], model.predict_proba(later)[:, 1], rtol=0, atol=1e-9)
    else:
        np.testing.assert_allclose(found["prediction"], model.predict(later), rtol=0, atol=1e-9)


@pytest.fixture(scope="module", params=range(0, len(KINDS), 2))
def term(request):
    """Each kind is a side of one term. That is a product of numbers, or has groups of cells."""
    rng, names = np.random.default_rng(request.param), [*KINDS, "float"]
    kinds = {name: KINDS[name] for name in names[request.param :][:2]}
    steps = {name: rng.integers(-1, 6 if kind.few else STEPS, ROWS) for name, kind in kinds.items()}
    X, later = (
        pd.DataFrame({name: column(kind, steps[name], is_later=is_later) for name, kind in kinds.items()})
        for is_later in (False, True)
    )
    y = np.prod([own / own.max() - 0.5 for own in steps.values()], axis=0) + rng.normal(0, 0.02, ROWS)
    found = analyze(X, y, threads=1)
    return [found.term(*kinds), found.term(*kinds, groups=3)][request.param // 2 % 2], later, kinds


@pytest.mark.thinned(4)
def test_a_terms_query_equals_transform_for_every_type(term, scored):
    term, later, kinds = term
    if "float32" in later and not scored.has_float32:
        later = later.astype({"float32": float})
    expected = term.transform(later)
    assert expected.std().gt(0).all()
    np.testing.assert_allclose(scored(term, later, kinds)[list(expected)], expected, rtol=1e-9, atol=0)


def _number(written):
    return Kind(written, object, "DOUBLE", "DOUBLE PRECISION", float)


def _date(written):
    return Kind(lambda n: written.format(day(n)), object, "DATE", "DATE", lambda n: day(n).date())


@pytest.mark.parametrize(
    "kind",
    [
        *map(_number, ["({})".format, "{}- kg".format, "{}1'234".format, "1,{:02},345".format]),
        *map(_number, ["\u2212{}".format, "\uff11{}".format, "{}1 234.5".format]),
        _number(lambda n: f"{n}{'.,'[n % 2]}5"),
        *map(
            _date, ["{:%d %b %Y}", "{:%a, %Y-%m-%d}", "{:%d. %m. %Y}", "{:%Y-%m-%d} 10:00:00,5", "1/1/{:%Y}"]
        ),
        Kind(lambda n: f"{n % 12 + 1}:{n:02} p.m.", object, "TIME", "TIME", lambda n: time(n % 12 + 12, n)),
    ],
    ids=lambda kind: ascii(kind.cell(1)),
)
@pytest.mark.parametrize("scored", ["sqlite"], indirect=True)
def test_a_spelling_that_sql_cannot_read_is_refused_unless_the_table_is_typed(scored, kind):
    steps = np.arange(2 * STEPS) % STEPS
    X, later = (pd.DataFrame({"x": column(kind, steps, is_later=is_later)}) for is_later in (False, True))
    model = InteractionRegressor().fit(X, steps / 3)
    with pytest.raises(InputError, match=r"'x' was fitted on .* SQL cannot read"):
        model.to_sql()
    found = scored(model, later, {"x": kind}, typed=True)["prediction"]
    np.testing.assert_allclose(found, model.predict(later), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("fitted", "bad"),
    [
        ([1, 2, 3], ["1e", "--1", "1e+", "+-1", "1..2", "e1", "1e2e3", "1-", "0x10", "1.e", "\u00b2"]),
        (
            [date(2020, 1, 1), date(2020, 6, 1), date(2021, 1, 1)],
            ["2020-13-01", "2021-02-29", "2020-1", "2020.10", "2020-01-01 1::00", "2020-01-01 10:61", "T"],
        ),
        (
            [time(1), time(9), time(20)],
            ["10", "1:2", "10:00:00:00", "10:00:00.5.5", ":30", "-- days", "1-1 day"],
        ),
    ],
    ids=["number", "date", "time"],
)
def test_a_malformed_cell_gives_null_and_aborts_nothing(scored, fitted, bad):
    model = InteractionRegressor().fit(pd.DataFrame({"x": fitted * 10}), [0, 1, 2] * 10)
    found = scored(model, pd.DataFrame({"x": [str(fitted[2]), *bad]}))["prediction"]
    assert found.tolist() == pytest.approx([2, *[np.nan] * len(bad)], abs=0.01, nan_ok=True)


@pytest.mark.parametrize(("names", "keep"), [(["a", "A"], ()), (["a", "b"], "B")])
def test_names_that_differ_only_in_case_are_refused(names, keep):
    model = InteractionRegressor().fit(
        pd.DataFrame([[0, 0], [0, 1], [1, 0]] * 9, columns=names), [0, 1, 2] * 9
    )
    with pytest.raises(InputError, match="only in letter case"):
        model.to_sql(keep=keep)
    with pytest.raises(InputError, match="'postgresql'"):
        model.to_sql(dialect="mysql")


def test_a_query_wider_than_databases_allow_is_refused():
    model = InteractionRegressor().fit(pd.DataFrame({"x": ["a", "b"] * 9}), [0, 1] * 9)
    with pytest.raises(InputError, match="databases allow 1,664"):
        model.to_sql(keep=[f"kept {at}" for at in range(1700)])


@pytest.mark.slow
def test_a_model_of_a_thousand_columns_runs_in_sqlite():
    """Fitting so many would take long, so one column's term is given to each."""
    X = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], (40, 1010))).add_prefix("x")
    model = InteractionRegressor().fit(X[["x0"]], 1.0 * (X["x0"] == "a"))
    values = model.term_table("x0")["value"]
    model._schema = replace(model._schema, names=list(X), coders=[*model._schema.coders] * 1010)
    model._terms = [replace(model._terms[0], columns=(at,)) for at in range(1010)]
    expected = model.intercept_ + np.where(X == "a", values["a"], values["b"]).sum(axis=1)
    np.testing.assert_allclose(in_sqlite(model.to_sql(), X)["prediction"], expected, atol=1e-9)
