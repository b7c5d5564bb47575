"""The supported findings as a graph, in GraphML."""

import io
import re
from collections.abc import Mapping
from typing import Any

import networkx as nx
import pandas as pd

from interplay._scan import selection
from interplay._scan.findings import Findings

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_graphml(findings: Findings) -> str:
    graph = nx.Graph(target=_writable(findings.target), alpha=findings.settings["alpha"])
    nodes = {}
    for column in findings.columns.to_dict("records"):
        nodes[column["name"]] = _add_node(graph, column["name"], "column", _without(column, "name"))
    pairs = findings.pairs[selection.is_supported(findings, findings.pairs)]
    for pair in pairs.to_dict("records"):
        graph.add_edge(nodes[pair["a"]], nodes[pair["b"]], **_without(pair, "a", "b"))
    for triple in selection.supported_triples(findings).drop(columns="score").to_dict("records"):
        names = [triple[side] for side in "abc"]
        junction = _add_node(graph, " & ".join(names), "triple", _without(triple, *"abc"))
        graph.add_edges_from(((junction, nodes[name]) for name in names), kind="triple")
    written = io.BytesIO()
    nx.write_graphml_xml(graph, written)
    return written.getvalue().decode()


def _add_node(graph: nx.Graph, name: str, kind: str, attributes: Mapping[str, Any]) -> str:
    node = label = _writable(name)
    while node in graph:
        node += "'"
    graph.add_node(node, label=label, kind=kind, **attributes)
    return node


def _without(record: Mapping[Any, Any], *keys: str) -> dict[str, Any]:
    kept = {key: value for key, value in record.items() if key not in keys and not pd.isna(value)}
    return {key: _writable(value) if isinstance(value, str) else value for key, value in kept.items()}


def _writable(text: str) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
