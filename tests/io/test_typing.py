import json
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from interplay._data.coders import coder_from_dict, coder_to_dict, encode_later
from interplay._data.prepare import prepare
from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.cells.evidence import gather, witnesses
from interplay._io.cells.text import as_numbers, guess_type
from interplay._io.columns import Dialect, Labels
from interplay._io.convert import read_vector


def typed(cells, separator=","):
    return guess_type("a", pa.array(cells, pa.large_string()), Dialect(separator))


def seconds(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def fitted(data, **options):
    table = prepare(data, np.arange(open_table(data).rows) % 2, **options).table
    return coder_from_dict(json.loads(json.dumps(coder_to_dict(table.schema.coders[0]), allow_nan=False)))


def saved(path, cells):
    path.write_text("a;b\n" + "".join(f"{cell};x\n" for cell in cells), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "cells",
    [
        "-1234.5|7",
        "-1234,5|7",
        "-1,234.5|7.0",
        "-1.234,50|7",
        "\u22121\u202f234,5|\uff17",
        "-1'234.5|+7",
        "(1,234.50)| 7 ",
        "1234.5-|\u0667",
        "-$1,234.50|$7",
        "($1,234.50)|$7.00",
        "-1.234,50 €|7 €",
        "-1234.5%|7 %",
        "-1234.5 kg|7kg",
        "-1,2345E+03|7",
    ],
)
def test_spellings_of_numbers(cells):
    column = typed([*cells.split("|"), "n/a", "#DIV/0!", None])
    np.testing.assert_array_equal(column.values, [-1234.5, 7, np.nan, np.nan, np.nan])
    assert not column.reading.doubt
    assert column.reading.notes[-1] == "'#DIV/0!', 'n/a' read as missing"


@pytest.mark.parametrize(
    ("cells", "separator", "first"),
    [
        ("1,234|56", ",", 1234),
        ("1,100|2,250", ",", None),
        ("$1,100|$2,250", ",", 1100),
        ("1,234|56", ";", 1.234),
        ("1,234|56", "\t", None),
        ("1,230|560", "\t", 1230),
        ("1,234|0,567", "\t", 1.234),
        ("1,234|1,23,456", ",", 1234),
        ("1.234|56", ";", None),
        ("1.230|560", ";", 1230),
        ("1.234|5.678", ";", None),
        ("1.234|5.6", ";", 1.234),
        ("1.748|56", ",", 1.748),
        ("1.740|560|n.d.|1|2|3", ",", 1.74),
        ("1.234|1.000.000", ",", 1234),
        ("1,5|2.25", ",", 1.5),
        ("1,234|1,5|2.25", ",", None),
    ],
)
def test_a_mark_is_read_where_the_cells_tell_and_doubted_elsewhere(cells, separator, first):
    column = typed(cells.split("|"), separator)
    assert (None if column.reading.doubt else as_numbers(column)[0]) == first


@pytest.mark.parametrize(
    "cells", ["$1|€2", "1.2.10|1.3.1", "001.1|250.0", "3g|4g", "1-2|3-4", "2024-02-30|2024-02-01"]
)
def test_what_only_resembles_values_stays_text(cells):
    column = typed(cells.split("|"))
    assert column.levels[column.index].tolist() == cells.split("|")


@pytest.mark.parametrize("odd", ["about 5", "1,5", "NA", " 3", "007"])
def test_the_place_of_an_odd_cell_decides_nothing(odd):
    cells = [f"{number}.5" for number in range(300)]
    columns = [typed([*cells[:row], odd, *cells[row:]]) for row in (0, 40, 300)]
    assert len({(type(column), column.reading) for column in columns}) == 1
    assert isinstance(columns[0], Labels) == (odd in ("about 5", "007"))
    assert columns[0].reading.ordered == (odd != "007")


@pytest.mark.parametrize("kind", ["number", "date"])
def test_the_witnesses_of_batches_give_the_evidence_of_all(kind):
    cells = pa.array(["1,234", "07", "$5.5", "31/01/2024", "01/02/2024", "1/2/45", "x", "9", "y"])
    for cut in range(1, len(cells)):
        few = pa.concat_arrays([witnesses(cells[cut:], kind), witnesses(cells[:cut], kind)]).unique()
        assert replace(gather(few, kind), values=0) == replace(gather(cells, kind), values=0)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%a, %d %b %Y",
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
def test_spellings_of_dates(form, clock):
    moments = [datetime(2024, 1, 31, 0, 5), datetime(1999, 2, 3, 12, 30)]
    column = typed([moment.strftime(form + clock) for moment in moments])
    assert column.values.tolist() == [seconds(*moment.timetuple()[: 5 if clock else 3]) for moment in moments]
    assert not column.reading.doubt


@pytest.mark.parametrize("gap", [None, "NA"])
def test_offsets_give_the_same_instant(gap):
    cells = ["2024-01-31T10:00:00.25Z", "2024-01-31 15:30:00.25+05:30", "2024-01-31T05:00:00.250-0500", gap]
    assert typed(cells).values[:3].tolist() == [seconds(2024, 1, 31, 10) + 0.25] * 3


def test_every_type_of_the_same_dates_gives_the_same_bins():
    days = [date(2024, 1, 1) + timedelta(day) for day in range(40)] + [None]
    stamps = pd.Series(pd.to_datetime(days))
    holders = [days, stamps, stamps.dt.as_unit("ns"), stamps.dt.to_period("D"), np.array(days, "M8[D]")]
    holders += [stamps.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), stamps.dt.strftime("%d %b %Y")]
    for data in [*({"a": values} for values in holders), pl.DataFrame({"a": days}), pa.table({"a": days})]:
        labels = fitted(data).labels()
        assert labels[::3] == ["2024-01-01 to 2024-01-10", "2024-01-31 to 2024-02-09"]
    assert fitted({"a": days[:2] * 2}, nominal="a").labels() == ["2024-01-01", "2024-01-02"]
    assert fitted({"a": days}, bins={"a": ["2024-02-01"]}).bins == ("< 2024-02-01", ">= 2024-02-01")
    assert fitted({"a": days}, special={"a": ["2024-01-01"]}).bins[0].startswith("2024-01-02")


def test_times_and_durations_are_ordered():
    assert fitted({"a": [time(13, 5), time(9)]}).labels() == ["09:00:00", "13:05:00"]
    assert fitted({"a": ["1:05 PM", "9:00 am"]}).labels() == ["09:00:00", "13:05:00"]
    spans = pd.Series([timedelta(10), timedelta(2, 60)])
    for values in (spans, spans.astype(str)):
        assert fitted({"a": values}).labels() == ["2 days 00:01:00", "10 days"]


def test_cells_keep_their_value_whatever_holds_them():
    assert read_vector("a", [date(2024, 1, 1), datetime(2024, 1, 1, 6)]).values[1] == seconds(2024, 1, 1, 6)
    tenths = [Decimal(number) / 10 for number in range(50)]
    assert read_vector("a", tenths).values.tolist() == [number / 10 for number in range(50)]
    assert read_vector("a", np.array([2**60, 2**60 + 1])).levels.tolist() == [str(2**60), str(2**60 + 1)]
    assert typed(["TRUE", "false", "True"]).levels.tolist() == ["False", "True"]


@pytest.mark.parametrize("bins", ["auto", "mdl", 64])
def test_every_float_has_a_bin(bins):
    ends = [np.inf, np.finfo(float).max, 1e300, 2.0**53, 1 + 2**-52, 1.0, 1e-300, 5e-324]
    values = np.array([*ends, 0.0, -0.0, *(-end for end in ends), np.nan])
    coder = fitted({"a": values}, bins=bins)
    codes = coder.encode(read_vector("a", np.sort(values))).tolist()
    assert codes == sorted(codes)
    assert len(set(codes)) == len(set(coder.labels())) == coder.levels


@pytest.mark.parametrize(
    ("fit", "later", "as_values"),
    [
        (["1.000,5", "3,5", "1.234"], "1.234", [1234]),
        (["$1", "$2", "$3,000.00"], "3000", [3000.0]),
        (["13/01/2024", "02/01/2024", "01/02/2024"], "01/02/2024", [date(2024, 2, 1)]),
        (["01/13/2024", "01/02/2024", "02/01/2024"], "02/01/2024", np.array(["2024-02-01"], "M8[ns]")),
        (["001", "002", "010"], "010", [10]),
    ],
)
@pytest.mark.parametrize("nominal", [False, True])
def test_later_rows_are_read_as_the_fitted_ones_were(tmp_path, fit, later, as_values, nominal):
    coder = fitted(saved(tmp_path / "fit.csv", fit * 2), nominal=nominal)
    expected = encode_later(coder, open_table(tmp_path / "fit.csv"), 0)[2]
    assert expected < coder.levels
    later = fit[2] if nominal else later
    for data in (saved(tmp_path / "new.csv", [later]), {"a": [later]}, {"a": as_values}):
        assert encode_later(coder, open_table(data), 0).tolist() == [expected]


def test_later_rows_of_another_kind_are_refused():
    with pytest.raises(InputError, match="fitted as dates, but now holds numbers"):
        fitted({"a": [date(2024, 1, 1), date(2024, 1, 2)]}).encode(read_vector("a", [45292]))


def test_later_booleans_may_be_spelled_otherwise():
    coder = fitted({"a": [True, False]})
    for values in (["TRUE", "false"], [1, 0]):
        assert coder.encode(read_vector("a", values)).tolist() == [1, 0]


def test_overrides_read_the_notation_too(tmp_path):
    path = saved(tmp_path / "t.csv", ["1,5", "10,5", "2,5", "refused"])
    assert fitted(path, special={"a": ["refused"]}).labels() == ["1.5", "2.5", "10.5", "refused"]
    assert fitted({"a": ["1,5", "10,5", "02,5"]}, numeric="a").labels() == ["1.5", "2.5", "10.5"]


@pytest.mark.parametrize(
    ("cell", "is_code"),
    [
        ("00", True),
        ("09.5", True),
        ("-07", True),
        ("+01", True),
        ("0", False),
        ("-0.5", False),
        ("0e3", False),
    ],
)
def test_a_leading_zero_makes_a_code_whatever_the_sign(cell, is_code):
    assert isinstance(guess_type("c", pa.array(["10", cell], pa.large_string())), Labels) == is_code
