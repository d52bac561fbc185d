"""Guessing the next tokens, so that one pass can check several. A wrong guess costs only a little time."""

from collections import Counter, deque

import numpy as np

AFTER_A_MATCH = {5: 8, 3: 3}  # how many tokens to guess, by how many have just been seen before
LONGEST_GUESS = 16
OPENING, OPENINGS = 8, 64  # tokens of each reply that are remembered, and replies
WORTH_A_ROW = 0.08  # the chance at which a token in this pass costs what it saves of the next


class Drafter:
    def __init__(self) -> None:
        self._openings: deque[tuple[int, list[int]]] = deque(maxlen=OPENINGS)

    def begin(self, role: int) -> list[int]:
        """A list for a reply's tokens. An agent opens its replies in few ways, whoever is calling."""
        self._openings.append((role, opening := list[int]()))
        return opening

    def draft(self, role: int, tokens: list[int], begun: int, guess: list[int]) -> list[int]:
        written = tokens[begun:]
        if guess[: len(written)] == written and guess[len(written) :]:
            return guess[len(written) :][:LONGEST_GUESS]
        return self._as_before(role, written) or (_as_in_text(tokens, guess) if written else [])

    def _as_before(self, role: int, written: list[int]) -> list[int]:
        alike = [past for whose, past in self._openings if whose == role and past[: len(written)] == written]
        draft, total = list[int](), len(alike) + 1
        while following := Counter(past[at] for past in alike if (at := len(written + draft)) < len(past)):
            [(token, count)] = following.most_common(1)
            if count / total < WORTH_A_ROW:
                break
            alike = [past for past in alike if past[at : at + 1] == [token]]
            draft.append(token)
        return draft


def _as_in_text(tokens: list[int], guess: list[int]) -> list[int]:
    """What followed the latest tokens when they were last seen."""
    seen = np.array(tokens[:-1] + guess)
    for size, length in AFTER_A_MATCH.items():
        if len(seen) > size:
            windows = np.lib.stride_tricks.sliding_window_view(seen[:-1], size)
            if len(found := np.flatnonzero((windows == tokens[-size:]).all(axis=1))):
                return list(seen[found[-1] + size :][:length].tolist())
    return []
