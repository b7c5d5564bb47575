"""Faults that users have met in tools of this kind."""

import re
from itertools import product

import naive
import numpy as np
import pandas as pd
import pytest

from interplay import InputError, analyze


def column(result, name):
    return result.columns.set_index("name").loc[name]


def labels(result, a, b):
    return result.table(a, b).index.unique(a).tolist()


def test_independent_columns_have_no_negative_information(tmp_path):
    frame = pd.DataFrame(list(product(range(3), range(7), range(2))) * 11, columns=["a", "b", "y"])
    result = analyze(frame, "y")
    assert not np.signbit(result.columns["information"]).any()
    assert abs(result.pairs["gain"][0]) < 1e-12
    result.to_html(tmp_path / "r.html")
    assert not re.search(r"[-\u2212]0\.0+\b", result.to_json())
    assert not re.search(r">\s*[-\u2212]0\.0+\b", (tmp_path / "r.html").read_text(encoding="utf-8"))


def test_a_balanced_design_shows_no_redundancy():
    frame = pd.DataFrame(list(product(range(3), range(7), range(2))) * 11, columns=["a", "b", "y"])
    assert analyze(frame, "y").pairs["kind"][0] == "none"


def test_a_label_with_one_class_is_a_plain_error():
    with pytest.raises(InputError, match="only one class"):
        analyze({"a": [1, 2], "y": ["yes", "yes"]}, "y")


def test_constant_columns_do_not_score():
    rows = np.arange(500_000)
    result = analyze({"fixed": 7.25, "void": np.nan, "copy": rows < 50, "b": rows % 3, "y": rows < 50}, "y")
    assert result.skipped["name"].tolist() == ["fixed", "void"]
    assert result.skipped["reason"].str.startswith("constant").all()
    assert result.columns["information"].max() == pytest.approx(0.001473, abs=1e-6)


def test_an_identifier_is_set_aside_and_a_unique_measurement_is_not():
    random = np.random.default_rng(0)
    mass = random.random(600)
    noise = {f"n{number}": random.integers(0, 3, 600) for number in range(10)}
    result = analyze(
        {"ticket": [f"T{row}" for row in range(600)], "mass": mass, **noise}, mass > np.median(mass)
    )
    assert result.skipped["name"].tolist() == ["ticket"]
    assert result.skipped["reason"][0].startswith("identifier")
    assert "ticket" not in {*result.pairs["a"], *result.pairs["b"]}
    assert result.columns["name"][0] == "mass"


def test_runs_agree_even_on_ties():
    a, b, c = np.random.default_rng(0).integers(0, 2, (3, 400))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "twin": c, "y": (a ^ b) + 2 * c})

    def outcome(data):
        result = analyze(data, "y")
        ranking = [
            (*sorted(row[:2]), round(row[2], 10)) for row in result.pairs[["a", "b", "gain"]].to_numpy()
        ]
        tree = result.plot_dendrogram().axes[0]
        leaves = [label.get_text() for label in tree.get_yticklabels() + tree.texts[:]]
        return ranking, result.columns["name"].tolist(), result.clusters().round(10).to_dict("list"), leaves

    first = outcome(frame)
    assert (first[0][0][:2], first[0][-1][:2]) == (("a", "b"), ("c", "twin"))
    assert first == outcome(frame) == outcome(frame.iloc[:, ::-1].sample(frac=1, random_state=1))


def test_more_than_255_levels_never_wrap():
    depot = np.repeat(np.arange(300), 20)
    data = {"depot": [f"d{number}" for number in depot], "b": np.arange(6000) % 2, "y": depot >= 256}
    assert column(analyze(data, "y", max_levels=300), "depot")["information"] == pytest.approx(
        0.6014, abs=1e-4
    )
    assert "pooled" in set(analyze(data, "y").warnings["kind"])


def test_a_pair_with_400_cells_never_wraps():
    a, b = np.divmod(np.arange(4000) % 400, 20)
    y = a * 20 + b >= 256
    pair = analyze({"a": a, "b": b}, y, nominal=True).pairs.iloc[0]
    assert pair["joint_information"] == pytest.approx(naive.entropy(y))


@pytest.mark.parametrize(
    ("squares", "bins", "bits"), [(2, "auto", 1), (4, "auto", 1), (2, "mdl", 1), (4, "mdl", 0)]
)
def test_binning_keeps_a_checkerboard(squares, bins, bits):
    u, v = (np.array(np.divmod(np.arange(1600), 40)) + 0.5) / 40
    y = (np.floor(squares * u) + np.floor(squares * v)) % 2
    assert analyze({"u": u, "v": v}, y, bins=bins).pairs["gain"][0] == pytest.approx(bits, abs=1e-9)


@pytest.mark.parametrize(("bins", "expected"), [("mdl", ["1", "2", "3"]), (2, ["1", "2 to 3"])])
def test_no_cut_falls_inside_a_run_of_equal_values(bins, expected):
    frame = pd.DataFrame({"x": np.repeat([1, 2, 3], 30), "b": np.arange(90) % 2, "y": np.arange(90) >= 45})
    for seed in range(20):
        assert labels(analyze(frame.sample(frac=1, random_state=seed), "y", bins=bins), "x", "b") == expected


def test_integers_are_numbers_or_codes_as_declared_and_can_be_overridden():
    rows = np.arange(3500)
    frame = pd.DataFrame({"salary": 20_000 + rows // 5 * 37, "branch": pd.Categorical(rows % 40 + 1)})
    result = analyze(frame, rows % 2)
    assert column(result, "salary")["read_as"] == "numbers: 4 quantile bins"
    assert column(result, "branch")[["type", "levels"]].tolist() == ["nominal", 40]
    assert column(result, "branch")["information"] == pytest.approx(1)
    swapped = analyze(frame, rows % 2, nominal=["salary"], numeric=["branch"])
    assert column(swapped, "salary")["type"] == "nominal"
    assert column(swapped, "branch")["read_as"] == "numbers (named as numeric): 4 quantile bins"


def test_frequencies_are_repeated_rows():
    frame = pd.DataFrame(product([1.5, 2.5, 4.0], "pq", [0, 1]), columns=["x", "g", "y"])
    frame["n"] = np.random.default_rng(0).integers(40, 901, 12)
    expanded = analyze(frame.loc[frame.index.repeat(frame["n"])], "y", ignore=["n"], bins=2)
    with_zero = pd.concat([frame, pd.DataFrame({"x": [1e9], "g": "new", "y": 1, "n": 0})])
    for data in (frame, with_zero):
        result = analyze(data, "y", frequency="n", bins=2)
        pd.testing.assert_frame_equal(result.table("x", "g"), expanded.table("x", "g"))
        pd.testing.assert_frame_equal(result.pairs, expanded.pairs, rtol=1e-9, atol=0)
        pd.testing.assert_frame_equal(result.columns, expanded.columns, rtol=1e-9, atol=0)
    with pytest.raises(InputError, match="negative"):
        analyze(frame.assign(n=-frame["n"]), "y", frequency="n")


def test_a_word_in_a_row_that_does_not_count_decides_no_type(tmp_path):
    (tmp_path / "t.csv").write_text("x,g,y,n\n1,p,0,5\n2,q,1,5\nunknown,q,1,0\n")
    assert column(analyze(tmp_path / "t.csv", "y", frequency="n"), "x")["type"] == "numeric"


def test_special_codes_keep_levels_of_their_own():
    late = np.concatenate([np.arange(610) % 61, np.repeat([-1, -2], 100)])
    bad = np.concatenate([np.arange(610) % 7 == 0, np.arange(100) < 30, np.arange(100) < 2])
    result = analyze({"months_late": late, "b": np.arange(810) % 2}, bad, special={"months_late": [-1, -2]})
    table = result.table("months_late", "b")
    assert table.loc["-1"].to_numpy().tolist() == [[35, 15]] * 2
    assert table.loc["-2"].to_numpy().tolist() == [[49, 1]] * 2
    assert labels(result, "months_late", "b")[0].startswith("0 to")


def test_na_and_none_are_levels_in_text_and_missing_among_numbers(tmp_path):
    rows = product(["NA", "EU", "AS", ""], ["None", "Basic", ""], ["1.5", "2", "NA"], "01")
    (tmp_path / "t.csv").write_text("region,alarm,price,y\n" + "\n".join(map(",".join, rows)))
    result = analyze(tmp_path / "t.csv", "y")
    assert labels(result, "region", "price") == ["AS", "EU", "NA", "(missing)"]
    assert labels(result, "alarm", "price") == ["Basic", "None", "(missing)"]
    assert labels(result, "price", "alarm") == ["1.5", "2", "(missing)"]
    assert "'NA' kept apart from missing" in column(result, "region")["read_as"]
    assert "'NA' read as missing" in column(result, "price")["read_as"]
    assert result.warnings["columns"].tolist() == [("region", "alarm")]


def test_nullable_types_give_the_result_of_plain_ones():
    random = np.random.default_rng(0)
    plain = pd.DataFrame(
        {
            "count": random.integers(0, 50, 200).astype(float),
            "flag": (random.random(200) < 0.5).astype(object),
            "town": pd.Series(random.choice(list("pqr"), 200), dtype=object),
            "y": random.integers(0, 2, 200).astype(float),
        }
    )
    for place in range(4):
        plain.iloc[3 * place : 3 * place + 3, place] = np.nan
    expected = analyze(plain, "y").to_json()
    for types in (
        ["Int64", "boolean", "string", "Int8"],
        ["Float32", "category", "category", "category"],
        ["int64[pyarrow]", "bool[pyarrow]", "string[pyarrow]", "double[pyarrow]"],
    ):
        frame = plain.astype(dict(zip(plain, types, strict=True)))
        untouched = frame.copy(deep=True)
        assert analyze(frame, "y").to_json() == expected
        pd.testing.assert_frame_equal(frame, untouched)


def test_duplicate_names_are_refused(tmp_path):
    (tmp_path / "t.csv").write_text("age,age,y\n1,2,0\n2,1,1\n")
    for data in (tmp_path / "t.csv", pd.DataFrame([[1, 2, 0], [2, 1, 1]], columns=["age", "age", "y"])):
        with pytest.raises(InputError, match="'age'"):
            analyze(data, "y")


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="1,001 classes"):
        analyze({"a": np.arange(5005) % 2}, [f"c{row % 1001}" for row in range(5005)])


def test_a_class_named_like_its_target_is_no_sign_of_a_missing_header(tmp_path):
    frame = pd.DataFrame({"sex": ["female", "male"] * 30, "deck": list("abc") * 20})
    frame.assign(survived=["survived", "died", "died", "died"] * 15).to_csv(
        tmp_path / "ship.csv", index=False
    )
    result = analyze(tmp_path / "ship.csv", "survived")
    assert result.classes == ("died", "survived")
    assert result.warnings.empty


def test_a_reversal_is_told_once_and_not_where_a_third_column_explains_it():
    """Large stones are dear and have worse colours. Then a far mine's are poor and cheap as well."""
    rng = np.random.default_rng(0)
    large, far = rng.random((2, 20_000)) < 0.5
    poor = rng.random(20_000) < 0.2 + 0.6 * large
    stones = pd.DataFrame({"poor": poor, "large": large, "wide": large ^ (rng.random(20_000) < 0.02)})
    dear = rng.random(20_000) < 0.25 + 0.6 * large - 0.1 * poor
    warnings = analyze(stones.assign(dear=dear), "dear").warnings
    assert warnings["columns"][warnings["kind"] == "simpson"].tolist() == [("poor", "large")]

    poor = rng.random(20_000) < 0.05 + 0.6 * large + 0.3 * far
    dear = rng.random(20_000) < 0.35 + 0.5 * large - 0.3 * far + 0.03 * poor
    stones = pd.DataFrame({"poor": poor, "large": large, "far": far, "dear": dear})
    assert "simpson" in analyze(stones.drop(columns="far"), "dear").warnings["kind"].tolist()
    assert "simpson" not in analyze(stones, "dear").warnings["kind"].tolist()
