"""Prints the three comparisons. No language model takes part."""

from collections.abc import Mapping, Sequence

from robot_policies import compare_policies
from robot_strategies import checking, open_loop, predicting, score

LAYOUTS, FEWER, MISSES = range(100), range(30), 0.3
STRATEGIES = {"open loop": open_loop, "checking each step": checking, "ranking by prediction": predicting}


def show(title: str, rows: Mapping[str, Mapping[str, float]], columns: Sequence[str] = ()) -> None:
    columns = columns or [*next(iter(rows.values()))]
    print(f"\n{title}\n{'':24}", *(f"{column:>14}" for column in columns))
    for name, row in rows.items():
        print(f"{name:24}", *(f"{row[column]:14.2f}" for column in columns), flush=True)


if __name__ == "__main__":
    show(
        f"An ideal controller, on {len(LAYOUTS)} layouts",
        {"no failures": score(checking, LAYOUTS, misses=0)},
        ["success", "skills", "control steps", "path, m"],
    )
    show(
        f"With {MISSES:.0%} of grasps failing, on {len(FEWER)} layouts",
        {name: score(strategy, FEWER, MISSES) for name, strategy in STRATEGIES.items()},
        ["success", "tool calls", "recoveries", "path, m"],
    )
    show("Grasp accuracy, by training (rows) and by what is changed (columns)", compare_policies())
