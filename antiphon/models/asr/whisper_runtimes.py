"""Two ways to run the same Whisper weights, greedily: spectrogram and prompt in, tokens out."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray

from antiphon.models.asr.whisper import graphs_of
from antiphon.models.runtime.onnx_session import open_session, session_options

Floats = NDArray[np.float32]


class Decoded(NamedTuple):
    tokens: list[int]
    log_probability: float  # for each token
    no_speech: float


class CTranslate2Runtime:
    """faster-whisper's own, which is the one for a GPU."""

    def __init__(self, folder: Path, device: str, threads: int) -> None:
        precision = "int8" if device == "cpu" else "auto"
        self.model = WhisperModel(str(folder), device, compute_type=precision, cpu_threads=threads)
        self.bands, self.multilingual = self.model.model.n_mels, self.model.model.is_multilingual

    def decode(
        self,
        features: Floats,
        tokenizer: Tokenizer,
        prompt: list[int],
        draft: list[int],
        cap: int,
        barred: list[int],
    ) -> Decoded:
        [result] = self.model.model.generate(
            self.model.encode(features),
            [prompt],
            beam_size=1,
            # CTranslate2 writes at most half of max_length, and counts the prompt against the whole.
            max_length=min(448, max(2 * cap, len(prompt) + cap)),
            suppress_tokens=[-1, *barred],
            return_scores=True,
            return_no_speech_prob=True,
        )
        begun = len(prompt) - prompt.index(tokenizer.no_timestamps) - 1  # it returns these too
        return Decoded(result.sequences_ids[0][begun:], result.scores[0], result.no_speech_prob)

    def language(self, features: Floats, tokenizer: Tokenizer) -> str:
        return str(self.model.model.detect_language(self.model.encode(features))[0][0][0])


class OnnxRuntime:
    """Checks a whole draft in one step, and keeps as much of it as it would have written anyway."""

    def __init__(self, folder: Path, threads: int) -> None:
        graphs, options = graphs_of(folder), session_options(threads)
        [sums] = open_session(graphs / "probe.onnx").run(None, {"numbers": np.ones((4, 64), np.float32)})
        if sums.min() < 63:  # they overflow, on x86 without VNNI
            options.add_session_config_entry("session.x64quantprecision", "1")  # slower
        self._encoder, self._decoder = (
            open_session(graphs / f"{n}coder.onnx", options) for n in ("en", "de")
        )
        self._embeddings = np.load(graphs / "embeddings.npy", mmap_mode="r")
        with np.load(graphs / "tables.npz") as tables:
            self._frame_positions, self._token_positions = tables["frames"], tables["tokens"]
            self.bands = int(tables["bands"])
        config = json.loads((folder / "config.json").read_bytes())
        self._never, self._never_first = config["suppress_ids"], config["suppress_ids_begin"]
        self.multilingual = len(self._embeddings) >= 51865

    def decode(
        self,
        features: Floats,
        tokenizer: Tokenizer,
        prompt: list[int],
        draft: list[int],
        cap: int,
        barred: list[int],
    ) -> Decoded:
        sound = self._encode(features)
        cap = min(cap, len(self._token_positions) - len(prompt) - 1)
        new = prompt + draft[:cap]
        wanted = [prompt.index(tokenizer.sot), *range(len(prompt) - 1, len(new))]
        (opening, *rows), past = self._step(new, wanted, sound)
        if prompt[-1] == tokenizer.no_timestamps:
            rows[0][self._never_first] = -math.inf
        tokens: list[int] = []
        total = 0.0
        while True:
            for logits in rows:
                logits[self._never] = logits[barred] = logits[tokenizer.eot + 1 :] = -math.inf
                token = int(logits.argmax())
                total += math.log(_chance(logits, token))
                if token == tokenizer.eot or len(tokens) == cap:
                    return Decoded(tokens, total / max(len(tokens), 1), _chance(opening, tokenizer.no_speech))
                tokens.append(token)
                if tokens != draft[: len(tokens)]:
                    break
            kept = [part[:, :, : len(prompt) + len(tokens) - 1] for part in past]
            rows, past = self._step(tokens[-1:], [0], sound, kept)

    def language(self, features: Floats, tokenizer: Tokenizer) -> str:
        [logits], _ = self._step([tokenizer.sot], [0], self._encode(features))
        token = max(range(tokenizer.sot + 1, tokenizer.translate), key=lambda token: logits[token])
        return str(tokenizer.tokenizer.id_to_token(token))

    def _encode(self, features: Floats) -> list[Floats]:
        positions = self._frame_positions[: features.shape[1] // 2]
        return list(self._encoder.run(None, {"spectrogram": features[None], "positions": positions}))

    def _step(
        self, tokens: list[int], wanted: list[int], sound: list[Floats], past: list[Floats] | None = None
    ) -> tuple[list[Floats], list[Floats]]:
        past = past or [part[:, :, :0] for part in sound]
        embedded = self._embeddings[tokens]
        embedded += self._token_positions[past[0].shape[2] :][: len(tokens)]
        inputs = {"embedded": embedded[None], "wanted": np.array(wanted, np.int64)}
        for index, (heard, read) in enumerate(zip(sound, past, strict=True)):
            inputs |= {f"sound{index}": heard, f"past{index}": read}
        logits, *present = self._decoder.run(None, inputs)
        return list(logits[0]), present


def _chance(logits: Floats, token: int) -> float:
    weights = np.exp(logits - logits.max())
    return float(weights[token] / weights.sum())
