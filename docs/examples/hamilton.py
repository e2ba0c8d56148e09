"""A cycle through every vertex of a graph. Usage: python hamilton.py [A-B B-C ...]."""

import itertools
import sys
from collections.abc import Iterator, Sequence

from search import NoSolutionError, Puzzle, solve_or_exit

import aml_fast as aml  # or aml_ref

Edge = tuple[str, str]


def find_cycles(edges: list[Edge]) -> Iterator[list[Edge]]:
    """Yield each cycle among `edges`, in traversal order. No vertex may have three edges."""
    remaining = list(edges)
    while remaining:
        path = [remaining.pop(0)]
        start, end = path[0]
        while edge := next((edge for edge in remaining if end in edge), None):
            remaining.remove(edge)
            path.append(edge)
            end = edge[0] if edge[1] == end else edge[1]
        if end == start:
            yield path


def make_cycle_puzzle(graph: Sequence[Edge]) -> Puzzle[Edge]:
    """Return the puzzle of selecting the edges of a Hamiltonian cycle of `graph`."""
    edges = sorted({(min(u, v), max(u, v)) for u, v in graph if u != v})
    vertices = sorted(set(itertools.chain(*graph)))
    incident = {v: [edge for edge in edges if v in edge] for v in vertices}
    for v in vertices:
        if len(incident[v]) < 2:
            raise NoSolutionError(f"there is no solution: vertex {v!r} has fewer than two edges")
    vocabulary = aml.Vocabulary()
    visited, label = vocabulary.family("visited", vertices), vocabulary.family("label", vertices)
    used, unused, decided, pick, skip = (
        vocabulary.family(name, edges) for name in ("used", "unused", "decided", "pick", "skip")
    )
    board, contradiction = vocabulary.constant("board"), vocabulary.constant("⊥")

    all_decided = aml.join(decided.values())
    positive = [(aml.join(visited.values()), board), (all_decided, board), (board, all_decided)]
    for edge in edges:
        u, v = edge
        positive += [
            (visited[u] | visited[v], used[edge]),
            (label[u], label[v] | used[edge]),
            (label[v], label[u] | used[edge]),
            (decided[edge], used[edge] | unused[edge]),
            (contradiction, board | used[edge] | unused[edge]),
        ]
        for fact, selector in [(used[edge], pick[edge]), (unused[edge], skip[edge])]:
            positive += [(fact, decided[edge] | selector), (decided[edge], fact | selector)]
    negative = [(contradiction, board)]
    for v in vertices:
        positive.append((label[v], visited[v]))
        positive += [(label[v], label[u] | board) for u in vertices if u != v]
        # Exactly two edges at each vertex.
        for pair in itertools.combinations(incident[v], 2):
            pair_used = aml.join(used[edge] for edge in pair)
            if others_unused := aml.join(unused[edge] for edge in incident[v] if edge not in pair):
                positive += [(others_unused, board | pair_used), (pair_used, board | others_unused)]
            else:
                for edge in pair:
                    positive += [(used[edge], decided[edge]), (decided[edge], used[edge])]
        unrelated = [visited[u] for u in vertices if u != v]
        unrelated += [used[edge] for edge in edges if v not in edge]
        negative.append((label[v], aml.join([*unrelated, *unused.values()])))

    def is_solved(selected: list[Edge]) -> bool:
        has_degree_two = sorted(itertools.chain(*selected)) == sorted([*vertices, *vertices])
        return has_degree_two and len(next(find_cycles(selected))) == len(vertices)

    def find_subtours(selected: list[Edge]) -> list[list[Edge]]:
        """Return the cycles that omit a vertex. The theory allows them, so the search must not."""
        return [cycle for cycle in find_cycles(selected) if len(cycle) < len(vertices)]

    theory = aml.Theory(vocabulary.signature, positive, negative)
    selectors = aml.join([*pick.values(), *skip.values()])
    return Puzzle(theory, board, contradiction, used, unused, selectors, is_solved, find_subtours)


def make_petersen_graph(n: int, k: int) -> list[Edge]:
    """Return the generalized Petersen graph: a ring of `n`, spokes, and a star of step `k`."""
    ring = [(f"a{i}", f"a{(i + 1) % n}") for i in range(n)]
    star = [(f"b{i}", f"b{(i + k) % n}") for i in range(n)]
    return ring + star + [(f"a{i}", f"b{i}") for i in range(n)]


if __name__ == "__main__":
    try:
        graph = [(u, v) for u, v in (text.split("-") for text in sys.argv[1:])]
        solution = solve_or_exit(make_cycle_puzzle(graph or make_petersen_graph(9, 2)))
        print(*map("-".join, next(find_cycles(solution))))
    except ValueError:
        sys.exit(__doc__)
    except NoSolutionError as error:
        sys.exit(str(error))
