import networkx as nx
import numpy as np
import pandas as pd
import pytest
from plots.handmade import AWKWARD_NAMES, random_findings

from interplay import Result, analyze


def test_networkx_reads_back_the_supported_findings(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (2000, 6)), columns=list("abcdef"))
    frame["y"] = 2 * (frame["a"] ^ frame["b"]) + (frame["c"] ^ frame["d"] ^ frame["e"])
    result = analyze(frame, "y", order=3, alpha=1e-4)
    result.to_graphml(tmp_path / "found.graphml")

    graph = nx.read_graphml(tmp_path / "found.graphml")
    assert graph.graph["target"] == "y"
    assert dict(graph.nodes(data="kind")) == dict.fromkeys("abcdef", "column") | {"c & d & e": "triple"}
    assert sorted(graph["c & d & e"]) == list("cde")
    assert graph.number_of_edges() == 4
    assert graph.edges["a", "b"] == result.pairs.iloc[0].drop(["a", "b"]).to_dict()
    assert graph.edges["a", "b"]["gain"] == pytest.approx(1, abs=0.01)
    assert graph.nodes["f"]["information"] == result.columns.set_index("name").at["f", "information"]


def test_any_name_survives_and_stays_apart(tmp_path):
    names = [*AWKWARD_NAMES, "line\nbreak\x02"]
    Result(random_findings(names)).to_graphml(tmp_path / "found.graphml")
    nodes = set(nx.read_graphml(tmp_path / "found.graphml"))
    assert len(nodes) == len(names)
    assert {name for name in names if name.isprintable()} <= nodes
