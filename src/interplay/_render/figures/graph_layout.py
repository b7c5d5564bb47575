"""Where a graph's nodes and labels go. Lengths are in points, and y grows downwards."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from interplay._arrays import Floats

Edge = tuple[int, int]

LINE_HEIGHT = 12.0
_EDGE_LENGTH = 95.0
_NODE_SPACING = 58.0
_SHELF_WIDTH = 680.0


def place_nodes(edges: Sequence[Edge], label_widths: Floats) -> Floats:
    """Lay out each connected part by Kamada-Kawai, and set the parts in rows, in the order of `edges`."""
    graph = nx.Graph(edges)
    positions = np.zeros((len(label_widths), 2))
    left = top = bottom = 0.0
    for part in nx.connected_components(graph):
        nodes = sorted(part)
        points = _part_layout(nodes, [edge for edge in edges if edge[0] in part], label_widths[nodes])
        half = np.column_stack([label_widths[nodes] / 2 + 22, np.full(len(nodes), 34)])
        points -= (points - half).min(axis=0)
        width, height = (points + half).max(axis=0)
        if left + width > _SHELF_WIDTH:
            left, top = 0.0, bottom
        positions[nodes] = points + np.array([left, top])
        left, bottom = left + width, max(bottom, top + height)
    return positions


class LabelPlacer:
    """Puts labels down one by one, each where it covers least of the nodes, edges and earlier labels."""

    def __init__(self, positions: Floats, diameters: Floats, edges: Sequence[Edge]) -> None:
        self._positions = positions
        self._diameters = diameters
        self._edges = edges
        self._centres = positions
        self._halves = np.column_stack([diameters, diameters]) / 2
        self._lines = np.array([np.linspace(positions[a], positions[b], 60) for a, b in edges])

    def beside_node(self, node: int, width: float) -> Floats:
        """Give the centre of a node's label: below, above, to one side, or at a corner."""
        half = np.array([width, LINE_HEIGHT]) / 2
        sides = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
        clearance = (self._diameters[node] / 2 + 3) / np.hypot(*sides.T)[:, None]
        return self._take_best(self._positions[node] + sides * (half + clearance), half, self._lines)

    def on_edge(self, edge: int, width: float) -> Floats:
        """Give the centre of an edge's label, as near its middle as is free."""
        start, end = self._positions[list(self._edges[edge])]
        along = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74])[:, None]
        half = np.array([width, LINE_HEIGHT]) / 2
        return self._take_best(start + along * (end - start), half, np.delete(self._lines, edge, axis=0))

    def bounds(self) -> tuple[Floats, Floats]:
        """Give the corners of the box around everything."""
        return (self._centres - self._halves).min(axis=0), (self._centres + self._halves).max(axis=0)

    def _take_best(self, candidates: Floats, half: Floats, lines: Floats) -> Floats:
        overlap = half + self._halves + 1 - abs(candidates[:, None] - self._centres)
        covered = overlap.clip(min=0).prod(axis=2).sum(axis=1)
        crossed = (abs(candidates[:, None] - lines.reshape(-1, 2)) < half + 2).all(axis=2).sum(axis=1)
        best: Floats = candidates[(covered + crossed).argmin()]
        self._centres = np.vstack([self._centres, best])
        self._halves = np.vstack([self._halves, half])
        return best


def _part_layout(nodes: list[int], edges: list[Edge], label_widths: Floats) -> Floats:
    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    found = nx.kamada_kawai_layout(graph)
    length = np.mean([np.linalg.norm(found[a] - found[b]) for a, b in edges])
    busiest = max(degree for _, degree in graph.degree)
    crowding = max(1.0, len(edges) / len(nodes), min(busiest, 15) / 5) ** 0.5
    points = np.array([found[node] for node in nodes]) * (_EDGE_LENGTH * crowding / length)
    # Pages are wider than they are tall, so the longest extent is turned to lie across.
    points -= points.mean(axis=0)
    spread = points.T @ points
    angle = np.arctan2(2 * spread[0, 1].round(3), (spread[0, 0] - spread[1, 1]).round(3)) / 2
    points = points @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    points[:, 0] *= 1.2 if points[0, 0] <= 0 else -1.2
    points *= min(1.0, 0.85 * _SHELF_WIDTH / np.ptp(points[:, 0]))
    return _spread_out(points, label_widths).round(1)


def _spread_out(points: Floats, label_widths: Floats) -> Floats:
    """Push nodes apart until each has room for its label. Kamada-Kawai knows nothing of labels."""
    across = np.maximum((label_widths[:, None] + label_widths) / 2 + 14, _NODE_SPACING)
    wanted = np.stack([across, np.full_like(across, _NODE_SPACING)], axis=2)
    # Nodes with the same neighbours can land on one spot, which gives no direction to push in.
    points = points + 0.01 * np.arange(len(points))[:, None]
    for _ in range(100):
        apart = points[:, None] - points
        distance = np.linalg.norm(apart / wanted, axis=2) + np.eye(len(points))
        if distance.min() > 0.98:
            break
        points = points + 0.3 * (apart * (1 / distance - 1).clip(min=0)[..., None]).sum(axis=1)
    return points
