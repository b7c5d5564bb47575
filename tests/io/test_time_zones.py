"""Times with a zone and times without one are never compared with each other."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import interplay
from interplay import InputError
from interplay._data.coders import NumericCoder, coder_from_dict, coder_to_dict
from interplay._io import open_table
from interplay._io.columns import Notation
from interplay._models.export.sql_cells import reading
from interplay._models.export.sql_query import Query

CLOCK = pd.Series(pd.date_range("2024-02-29 22:00", periods=240, freq="min"))
BERLIN = CLOCK.dt.tz_localize("Europe/Berlin")
LATE = np.arange(len(CLOCK)) >= 120
FORMS = ["frame", "text", "objects", "csv", "spelled out", "parquet"]


def given(times, form, folder):
    frame = pd.DataFrame({"t": times})
    if form == "spelled out":
        frame = pd.DataFrame({"t": times.dt.strftime("%d %b %Y %H:%M %z")})
    if form in ("csv", "spelled out"):
        frame.to_csv(path := folder / "t.csv", index=False)
        return open_table(path)
    if form == "parquet":
        frame.to_parquet(path := folder / "t.parquet")
        return open_table(path)
    return frame if form == "frame" else frame.astype(str if form == "text" else object)


def fit(data):
    return interplay.InteractionClassifier().fit(data, LATE)


def query(engine, sql, cells):
    with closing({"sqlite": sqlite3, "duckdb": duckdb}[engine].connect(":memory:")) as database:
        database.execute("CREATE TABLE rows (place INTEGER, t TEXT)")
        database.executemany("INSERT INTO rows VALUES (?, ?)", list(enumerate(cells)))
        return [row[-1] for row in sorted(database.execute(sql).fetchall())]


@pytest.mark.parametrize("form", FORMS)
def test_a_missing_zone_is_named(tmp_path, form):
    interplay.save(fit(BERLIN.to_frame("t")), tmp_path / "model.json")
    model = interplay.load(tmp_path / "model.json")
    assert (model.predict(given(BERLIN.dt.tz_convert("Asia/Kolkata"), form, tmp_path)) == LATE).all()
    with pytest.raises(InputError, match=r"'t' was fitted with a time zone \(Europe/Berlin\)"):
        model.predict(given(CLOCK, form, tmp_path))
    with pytest.raises(InputError, match="'t' was fitted with no time zone"):
        fit(CLOCK.to_frame("t")).predict(given(BERLIN, form, tmp_path))


@pytest.mark.parametrize("form", [form for form in FORMS if form != "text"])
def test_every_form_of_input_tells_the_fit_of_its_zone(tmp_path, form):
    with pytest.raises(InputError, match="fitted with a time zone"):
        fit(given(BERLIN, form, tmp_path)).predict(CLOCK.to_frame("t"))
    with pytest.raises(InputError, match=r"no time zone, .* \(Europe/Berlin\)"):
        fit(given(CLOCK, form, tmp_path)).predict(BERLIN.to_frame("t"))


def test_one_cell_without_a_zone_is_refused_and_empty_cells_are_not():
    model = fit(BERLIN.to_frame("t"))
    with pytest.raises(InputError, match="fitted with a time zone"):
        model.predict(pd.DataFrame({"t": ["2024-03-01T00:30+01:00", "2024-03-01T00:30"]}))
    assert len(model.predict(pd.DataFrame({"t": [pd.NaT, pd.NaT]}))) == 2


def test_a_coder_saved_with_no_word_of_a_zone_takes_both():
    noon = pd.Timestamp("2024-01-01 12:00", tz="UTC").timestamp()
    saved = coder_to_dict(NumericCoder((noon,), ("am", "pm"), (), False, True, Notation("date")))
    del saved["notation"]["zone"]
    column = open_table({"t": ["2024-01-01 12:30", "2024-01-01 12:30+01:00"]}).column(0)
    assert coder_from_dict(saved).encode(column).tolist() == [1, 0]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_sql_agrees_with_predict_on_text_with_offsets(engine):
    model = fit(BERLIN.to_frame("t"))
    zones = ["Europe/Berlin", "UTC", "America/St_Johns", "Asia/Kathmandu"]
    cells = [time.tz_convert(zones[at % 4]).isoformat() for at, time in enumerate(BERLIN)]
    *found, zoneless = query(engine, model.to_sql("rows", keep=["place"]), [*cells, "2024-03-01 00:30:00"])
    np.testing.assert_allclose(found, model.predict_proba(pd.DataFrame({"t": cells}))[:, 1])
    assert ((np.array(found) > 0.5) == LATE).all()
    assert zoneless is None


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_sql_reads_iso_text_as_pandas_does(engine):
    local = ["1900-02-28", "1900-03-01", "1969-12-31 23:59:59.25", "2000-02-29T07:05", "2100-03-01 00:00:01"]
    local += [f"2023-{month:02}-28" for month in range(1, 13)]
    zoned = [f"2024-01-01T00:30:15{zone}" for zone in ("Z", " UTC", "+01", ".5-0330", " +05:45")]
    unreadable = ["soon", "abcd-ef-gh", "2024-01-01 noon", "2024-01-01 12:00 CET", "2024-01-01 12:00+0x:00"]
    for zone, readable in ((None, local + zoned), ("", local), ("UTC", zoned)):
        select = Query("rows", "place", engine, typed=False)
        select.read([reading(0, select.cell("t"), Notation("date", zone=zone), select.dialect)])
        cells = local + zoned + unreadable
        expected = [pd.Timestamp(cell).timestamp() if cell in readable else None for cell in cells]
        assert query(engine, select.text([("seconds", "value_0")]), cells) == expected
