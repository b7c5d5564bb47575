"""The exported query equals `predict`, whatever type a column had in the fit and has in the database."""

from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from databases import in_duckdb, in_sqlite

from interplay import InputError, InteractionClassifier, InteractionRegressor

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
    "code as decimal": code(lambda n: Decimal(f"{n}.00"), "DECIMAL(9, 2)", "NUMERIC(9, 2)"),
    "code as tiny": code(int, "UTINYINT", "SMALLINT"),
    "code as huge": code(int, "HUGEINT", "NUMERIC"),
    "code as float": code(float, "DOUBLE", "REAL"),
    "code unpadded": code(str, "TEXT", "VARCHAR(9)"),
    "code with a point": code(lambda n: n + 0.5, "DOUBLE", "NUMERIC", "{}.50"),
    "text of a percentage": Kind(lambda n: f"{n * 2.5}%"),
    "text of money": Kind(lambda n: f"${n * 130.25 - 900:,.2f}"),
    "text with a comma": Kind(lambda n: f"{n * 70.5:_.1f} \u20ac".replace(".", ",").replace("_", ".")),
    "comma as decimal": Kind(
        lambda n: f"{n},125"[:-1], object, "DECIMAL(9, 3)", "NUMERIC(9, 3)", lambda n: n + 0.125
    ),
    "text with words": Kind(lambda n: {3: "unknown", 4: "n/a"}.get(n, f"{n}e-2")),
    "text of months": Kind(lambda n: f"{day(n):%Y-%m}"),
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
            cells = cells.dt.total_seconds().map("{:.0f} seconds".format, na_action="ignore")
        return pd.Series([None if pd.isna(cell) else str(cell) for cell in cells.array], dtype=object)

    def scored(model, rows, kinds=None):
        kinds = kinds or dict.fromkeys(rows, Kind(str))
        types = {name: getattr(kind, dialect, None) for name, kind in kinds.items()}
        if dialect == "sqlite":  # It has only numbers and text.
            types = {name: "NUMERIC" for name, kind in kinds.items() if kind.postgresql.startswith("NUMERIC")}
            types |= {name: "REAL" for name, kind in kinds.items() if kind.duckdb == "DOUBLE"}
        cells = pd.DataFrame({name: stored(rows[name], kind) for name, kind in kinds.items()})
        found = run(
            model.to_sql(keep="key", dialect=dialect), cells.assign(key=range(len(rows))), "data", types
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


def test_a_model_of_a_thousand_columns_runs_in_sqlite():
    """Fitting so many would take long, so one column's term is given to each."""
    X = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], (40, 1010))).add_prefix("x")
    model = InteractionRegressor().fit(X[["x0"]], 1.0 * (X["x0"] == "a"))
    values = model.term_table("x0")["value"]
    model._schema = replace(model._schema, names=list(X), coders=[*model._schema.coders] * 1010)
    model._terms = [replace(model._terms[0], columns=(at,)) for at in range(1010)]
    expected = model.intercept_ + np.where(X == "a", values["a"], values["b"]).sum(axis=1)
    np.testing.assert_allclose(in_sqlite(model.to_sql(), X)["prediction"], expected, atol=1e-9)
