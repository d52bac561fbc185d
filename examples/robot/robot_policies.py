"""A small convolutional network that chooses a grasp from a picture, trained on scenes of four kinds."""

from statistics import mean
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from robot_pictures import TURNS, Studio

KERNEL, FILTERS, BATCH, LEARNING_RATE = 5, 24, 32, 0.01
EVERYTHING = {"background", "object", "light"}
TRAINING = {
    "fixed scene": set(),
    "varied backgrounds": {"background"},
    "varied objects": {"object"},
    "all, with light": EVERYTHING,
}
CHANGES = {"background": {"background"}, "object": {"object"}, "light": {"light"}, "all three": EVERYTHING}


class Policy:
    """One convolution, a ReLU, a mean over the picture, and a linear choice among the turns."""

    def __init__(self, pictures: Any, turns: Any, seed: int, steps: int) -> None:
        chance, patches = np.random.default_rng(seed), _patches(pictures)
        shapes = (patches.shape[2], FILTERS), (FILTERS,), (FILTERS, TURNS), (TURNS,)
        self._weights = [chance.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]
        moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
        for step in range(1, steps + 1):
            batch = chance.integers(len(turns), size=BATCH)
            slopes = self._slopes(patches[batch], turns[batch])
            for weight, slope, (first, second) in zip(self._weights, slopes, moments, strict=True):  # Adam
                first += 0.1 * (slope - first)
                second += 0.01 * (slope**2 - second)
                spread = np.sqrt(second / (1 - 0.99**step)) + 1e-8
                weight -= LEARNING_RATE * (1 - step / steps) * first / (1 - 0.9**step) / spread

    def accuracy(self, pictures: Any, turns: Any) -> float:
        return float((self._forward(_patches(pictures))[1].argmax(1) == turns).mean())

    def _forward(self, patches: Any) -> tuple[Any, Any]:
        filters, thresholds, choice, bias = self._weights
        maps = np.maximum(patches @ filters + thresholds, 0)
        return maps, maps.mean(1) @ choice + bias

    def _slopes(self, patches: Any, turns: Any) -> list[Any]:
        """Of the cross-entropy."""
        maps, scores = self._forward(patches)
        odds = np.exp(scores - scores.max(1, keepdims=True))
        error = (odds / odds.sum(1, keepdims=True) - np.eye(TURNS, dtype=np.float32)[turns]) / len(turns)
        back = (maps > 0) * (error @ self._weights[2].T)[:, None] / maps.shape[1]
        filters = (patches.transpose(0, 2, 1) @ back).sum(0)
        return [filters, back.sum((0, 1)), maps.mean(1).T @ error, error.sum(0)]


def _patches(pictures: Any) -> Any:
    centred = 4 * (pictures - pictures.mean((1, 2), keepdims=True))
    windows = sliding_window_view(centred, (KERNEL, KERNEL), (1, 2))[:, ::2, ::2]
    return windows.reshape(len(pictures), -1, 3 * KERNEL**2)


def compare_policies(pictures: int = 1200, steps: int = 1000, seeds: int = 3) -> dict[str, dict[str, float]]:
    """Accuracy on pictures that were not trained on, as a mean over the seeds."""
    table = {}
    with Studio() as studio:
        changed = {name: studio.shoot(pictures // 4, varied, seed=1) for name, varied in CHANGES.items()}
        for name, varied in TRAINING.items():
            lessons = studio.shoot(pictures, varied, seed=0)
            policies = [Policy(*lessons, seed, steps) for seed in range(seeds)]
            tests = {"same": studio.shoot(pictures // 4, varied, seed=2)} | changed
            table[name] = {
                kind: mean(policy.accuracy(*test) for policy in policies) for kind, test in tests.items()
            }
    return table
