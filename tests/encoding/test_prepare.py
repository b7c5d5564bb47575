import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from interplay._data.prepare import prepare
from interplay._errors import InputError
from interplay._io import read_table


def messy(rows=600, seed=0):
    random = np.random.default_rng(seed)
    mass = random.normal(size=rows).round(4)
    return pd.DataFrame(
        {
            "mass": np.where(random.random(rows) < 0.05, np.nan, mass),
            "gain": np.where(random.random(rows) < 0.8, 0, random.integers(1, 5000, rows)),
            "stars": random.integers(1, 6, rows),
            "town": [f"t{number}" for number in random.zipf(1.3, rows) % 90],
            "flag": random.choice(np.array(["on", "off", None]), rows),
            "y": np.where(mass + random.normal(size=rows) / 2 > 0, "yes", "no"),
        }
    )


def decoded(table):
    """Each row as the names of its levels."""
    codes = table.codes()
    for place, levels in enumerate(table.schema.levels):
        assert np.unique(codes[place]).tolist() == list(range(levels))
        assert len(set(table.schema.labels(place))) == levels
    cells = {
        name: np.array(table.schema.labels(place))[codes[place]]
        for place, name in enumerate(table.schema.names)
    }
    return pd.DataFrame(cells)


def with_target(prepared):
    table, response, _ = prepared
    return decoded(table).assign(**{response.name: np.array(response.labels)[response.classes]})


def decisions(prepared):
    table, response, _ = prepared
    return table.schema.names, list(table.schema.coders), table.skipped, table.notices, response.notices


def one_column(values, **options):
    rows = np.arange(len(values))
    return prepare({"a": values, "b": rows % 3, "y": rows % 2}, "y", **options).table


def test_every_format_gives_the_same_table(tmp_path):
    frame = messy()
    untouched = frame.copy(deep=True)
    expected = with_target(prepare(frame, "y"))
    frame.to_csv(tmp_path / "t.csv.gz", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    holders = [frame.convert_dtypes(), pa.table(frame), pl.from_pandas(frame)]
    for data in [tmp_path / "t.csv.gz", str(tmp_path / "t.parquet"), *holders]:
        pd.testing.assert_frame_equal(with_target(prepare(data, "y", threads=2)), expected)
    assert with_target(prepare(frame.to_numpy(), "x5")).to_numpy().tolist() == expected.to_numpy().tolist()
    pd.testing.assert_frame_equal(with_target(prepare(frame, frame["y"])), expected)
    pd.testing.assert_frame_equal(frame, untouched)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("bins", ["auto", "mdl", 5])
@pytest.mark.parametrize("seed", range(3))
def test_order_repeats_and_scale_change_no_decision(bins, seed):
    frame = messy(seed=seed)
    frame.loc[:5, "y"] = None
    counts = np.random.default_rng(seed).integers(0, 20, len(frame))
    frame.loc[counts == 0, ["mass", "town", "y"]] = [1e9, "nowhere", "maybe"]

    def fit(data, **options):
        return decisions(prepare(data, "y", bins=bins, max_levels=16, **options))

    assert fit(frame) == fit(frame.sample(frac=1, random_state=seed))
    assert fit(frame, frequency=counts) == fit(frame.loc[frame.index.repeat(counts)])
    assert fit(frame, weight=counts) == fit(frame, weight=counts * 0.1) == fit(frame, weight=counts * 1e200)
    assert fit(frame, weight=np.full(len(frame), 37.1)) == fit(frame)


def test_bin_count_follows_the_rows():
    values = np.linspace(0, 1, 400)
    assert (
        one_column(values).schema.levels[0]
        == one_column(values, weight=np.full(400, 50)).schema.levels[0]
        == 4
    )
    counted = prepare({"a": values.repeat(2), "y": np.arange(800) % 2}, "y", frequency=np.full(800, 50))
    assert counted.table.schema.levels[0] == 8


def test_mdl_falls_back_on_the_median():
    table = one_column(np.arange(100) * 10, bins="mdl")
    assert table.schema.labels(0) == ["0 to 490", "500 to 990"]


def test_types_can_be_overridden():
    branch = np.arange(400) % 40
    assert (one_column(branch).schema.types[0], one_column(branch).schema.levels[0]) == ("numeric", 4)
    for table in (one_column(branch, nominal="a"), one_column(pd.Categorical(branch))):
        assert (table.schema.types[0], table.schema.labels(0)) == (
            "nominal",
            [str(number) for number in range(40)],
        )
    assert one_column(branch.astype(str), numeric=["a"]).schema.labels(0) == one_column(branch).schema.labels(
        0
    )


def test_own_cuts_leave_no_bin_empty():
    table = one_column([1, 5, 40, 70] * 3, bins={"a": [65, 0, 18, 30, 100]})
    assert table.schema.labels(0) == ["< 30", "[30, 65)", ">= 65"]


def test_special_codes_keep_their_levels():
    table = one_column([*range(60), -1, -2, None] * 2, special={"a": [-1, -2, -3]})
    assert table.schema.labels(0) == ["0 to 14", "15 to 29", "30 to 44", "45 to 59", "-2", "-1", "(missing)"]
    assert decoded(table)["a"][60:63].tolist() == ["-1", "-2", "(missing)"]
    assert [notice.message for notice in table.notices] == ["The special value -3 does not occur in 'a'."]


@pytest.mark.parametrize("word", ["refused", "NA"])
def test_a_special_word_leaves_a_column_numeric(tmp_path, word):
    cells = [*range(40), word, ""]
    (tmp_path / "t.csv").write_text(
        "a,y\n" + "".join(f"{cell},{row % 2}\n" for row, cell in enumerate(cells))
    )
    table = prepare(tmp_path / "t.csv", "y", special={"a": [word]}).table
    assert decoded(table)["a"].tolist()[-3:] == ["30 to 39", word, "(missing)"]


def test_pooling_treats_equally_common_levels_alike():
    table = one_column(list("aaaabbbccddeef"), max_levels=4)
    assert table.schema.labels(0) == ["a", "b", "(other)"]
    assert [notice[:2] for notice in table.notices] == [("pooled", ("a",))]
    assert one_column(list("aaaabbbccddeef"), max_levels=4, special={"a": "f"}).schema.labels(0)[2] == "f"


def test_many_levels_are_pooled_or_widened_and_never_wrap():
    depots = [f"d{number:03}" for number in range(300) for _ in range(20)]
    assert one_column(depots, max_levels=64).schema.levels[0] == 64
    table = one_column(depots, max_levels=300)
    assert table.codes().dtype == np.uint16
    assert decoded(table)["a"].tolist() == depots


def test_useless_columns_are_set_aside_with_reasons():
    frame = messy().assign(
        fixed=7.25,
        void=np.nan,
        ticket=[f"T{row}" for row in range(600)],
        row=range(600),
        note=[f"call number {row} was made" for row in range(600)],
        basket=[[1, 2]] * 600,
        salary=np.arange(600) ** 2,
    )
    table = prepare(frame, "y").table
    assert {name: reason.split(":")[0] for name, reason in table.skipped} == {
        "fixed": "constant",
        "void": "constant",
        "ticket": "identifier",
        "row": "identifier",
        "note": "free text",
        "basket": "unsupported type",
    }
    assert table.schema.names == ["mass", "gain", "stars", "town", "flag", "salary"]
    assert "row" in prepare(frame, "y", numeric=["row"]).table.schema.names


def test_one_value_and_gaps_is_a_column_unless_gaps_are_dropped():
    assert one_column(["x", None] * 5).schema.labels(0) == ["x", "(missing)"]
    assert one_column(["x", None] * 5, missing="drop").schema.names == ["b"]
    assert one_column(["x", "z", None] * 5, missing="drop").schema.has_missing.tolist() == [True, False]


@pytest.mark.parametrize(
    "options", [{}, {"bins": "mdl"}, {"bins": {"mass": [-1, 0.5]}, "special": {"gain": [0]}}]
)
def test_fine_codes_nest_in_the_coarse_ones(options):
    table = prepare(messy(), "y", **options).table
    for place in (0, 1):
        codes, _, _, parents = table.fine(place)
        assert np.array_equal(parents[codes], table.column(place))
        assert np.unique(codes).tolist() == list(range(len(parents)))
    assert table.fine(3) is None


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([7, 3], ["3", "7"]),
        ([10.0, 2.0], ["2", "10"]),
        (["ok", "bad"], ["bad", "ok"]),
        ([True, False], ["False", "True"]),
    ],
)
def test_classes_are_sorted(labels, names):
    for hold in (list, np.array, pd.Series, pl.Series, pa.array):
        response = prepare([[0], [1]], hold(labels)).response
        assert (response.labels, response.classes.tolist()) == (names, [1, 0])


def test_a_measured_target_is_cut_and_unlabelled_rows_are_counted():
    frame = messy()
    response = prepare(frame, "mass").response
    assert np.ptp(np.bincount(response.classes)) <= 2
    dropped, cut = response.notices
    assert dropped.message.startswith(f"{frame['mass'].isna().sum()} rows were dropped")
    assert "4 quantile classes" in cut.message
    assert "interactions are tested on its own values" in cut.message
    assert prepare(frame, "mass", bins={"mass": [0]}).response.labels == ["< 0", ">= 0"]
    assert len(prepare(frame, np.arange(600) % 26).response.labels) == 26


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Mas"}, "no column 'Mas', given for target. Did you mean 'mass'"),
        ({"ignore": ["zzz"]}, "no column 'zzz', given for ignore. Choose among 'mass'"),
        ({"target": ["yes"] * 600}, "only one class, 'yes'"),
        ({"target": [None] * 600}, "missing in every row"),
        ({"target": [f"T{row}" for row in range(600)]}, "600 classes"),
        ({"target": [0, 1]}, "2 values, but the table has 600 rows"),
        ({"target": None}, "name or a 1-D array"),
        ({"weight": -np.arange(600)}, "weight of row 2 is negative, -1"),
        ({"frequency": "flag"}, "frequency of row 1 in column 'flag'"),
        ({"weight": np.full(600, np.nan)}, "weight of row 1 is missing"),
        ({"weight": np.zeros(600)}, "weight of zero"),
        ({"weight": "stars", "frequency": "stars"}, "Both frequency and weight"),
        ({"weight": "stars", "target": "stars"}, "both the target and the weight"),
        ({"numeric": ["flag"]}, "'flag' is named as numeric, but holds 'off'"),
        ({"numeric": ["mass"], "nominal": ["mass"]}, "'mass' is named as nominal, and also"),
        ({"bins": 1}, "bins cannot be 1"),
        ({"bins": [1, 2]}, "bins cannot be"),
        ({"bins": {"mass": 4}}, "cut points of 'mass'"),
        ({"bins": {"mass": ["low"]}}, "cut points of 'mass'"),
        ({"max_levels": 2.5}, "max_levels cannot be"),
        ({"missing": "skip"}, "missing cannot be 'skip'"),
        ({"special": [-1]}, "special cannot be"),
        ({"ignore": ["mass", "gain", "stars", "town", "flag"]}, "no column to analyze"),
        ({"data": {"a": [1, 1], "y": [0, 1]}}, "Every column was set aside: 'a'"),
        ({"data": messy().head(0)}, "is empty"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        prepare(**{"data": messy(), "target": "y", **options})


def test_a_file_with_only_a_header_is_empty(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n")
    with pytest.raises(InputError, match=r"t\.csv' is empty"):
        prepare(tmp_path / "t.csv", "y")


def test_adult_as_published(shared_data):
    table, response, _ = prepare(read_table(shared_data / "raw" / "adult.data", header=False), "x14")
    assert table.codes().shape == (14, 32_561)
    assert [place for place, kind in enumerate(table.schema.types) if kind == "numeric"] == [
        0,
        2,
        4,
        10,
        11,
        12,
    ]
    assert response.labels == ["<=50K", ">50K"]
    for capital in (10, 11):
        assert (table.schema.labels(capital)[0], table.schema.levels[capital]) == ("0", 8)
    assert (table.schema.levels[13], table.notices) == (42, [])


@pytest.mark.slow
def test_preparing_imports_no_heavy_library():
    script = (
        "import sys; from interplay._data.prepare import prepare; prepare([[0], [1]], [0, 1]);"
        "print(*{'sklearn', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
    )
