"""One pass of Whisper, in its worker process.

The stock call pads every clip to 30 s, and encoding that padding is most of its time. The encoder
accepts fewer frames, but the decoder was trained to stop by seeing silence, so with too little of it
the text goes round in circles. We keep some padding, and redo a pass that shows the symptom.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from antiphon.audio.samples import LISTENING_RATE, Audio, silence
from antiphon.models.asr.protocol import Hints
from antiphon.models.asr.whisper import RuntimeName
from antiphon.models.asr.whisper_runtimes import CTranslate2Runtime, OnnxRuntime

FULL_WINDOW = 30.0
SHORTEST_WINDOW = 15.0
PADDING, PADDING_FOR_DIGITS = 4.5, 10.0  # no grammar tells a number where to stop
TOKENS_PER_SECOND = 9  # above the fastest speech, so reaching it means a loop
MOST_PROMPT_TOKENS = 200  # the decoder holds 448
# Whisper goes on in the manner of its prompt, and is still free to write anything else.
# Digits get no example, since it would fill a short number up from it.
EXAMPLES = {
    "letters": "K-O-V-A-C-S, M-O-O-D-Y, P-R-U-I-T-T.",
    "mixed": "K-W-3-9-0-5. M as in Mary, 7-R-2-2.",
    "email": "kim dot lowe 37 at gmail dot com, r-a-v underscore shah at hotmail dot com, at yahoo dot com.",
    "explained": (
        "K as in kite, I as in ice, O as in orange, dot, L as in lion, R as in rose, underscore, 4, 8, at "
        "gmail dot com. U as in union, N as in north, at yahoo dot com, at outlook dot com."
    ),
}


@dataclass(frozen=True)
class Pass:
    text: str
    log_probability: float
    no_speech: float
    hit_cap: bool

    @property
    def loops(self) -> bool:
        words = re.findall(r"\d|[^\W\d]+", self.text.lower())
        echoed_end = any(
            words[-size:] == words[-2 * size : -size] and len(set(words[-size:])) > 1
            for size in range(2, len(words) // 2 + 1)
        )
        triples = list(zip(words, words[1:], words[2:], strict=False))
        return self.hit_cap or echoed_end or len(triples) - len(set(triples)) >= 3

    def invented(self, voiced: float) -> bool:
        """No one sign is enough: a real word can score badly, and noise can come out as a sure "thank you".

        So the surer the VAD was of a voice, the more doubt Whisper is allowed.
        """
        allowed = float(np.interp(voiced, [0.85, 0.95], [0.3, 2.4]))
        return self.no_speech - self.log_probability > allowed or not re.search(r"\w", self.text)


class WhisperEngine:
    def __init__(self, folder: str, short_window: bool, threads: int, runtime: RuntimeName = "onnx") -> None:
        path = Path(folder)
        self._runtime = (
            OnnxRuntime(path, threads) if runtime == "onnx" else CTranslate2Runtime(path, runtime, threads)
        )
        self._short_window = short_window
        self._spectrogram = FeatureExtractor(self._runtime.bands)
        self._vocabulary = tokenizers.Tokenizer.from_file(str(path / "tokenizer.json"))
        # It drops and adds digits where one token stands for several.
        tokens = self._vocabulary.get_vocab(with_added_tokens=False).items()
        self._digit_groups = [number for text, number in tokens if re.search(r"[0-9]{2}", text)]
        self._decode(silence(0.1, LISTENING_RATE), Hints(), SHORTEST_WINDOW)

    def transcribe(self, audio: Audio, hints: Hints) -> str:
        if not self._short_window and isinstance(self._runtime, CTranslate2Runtime):
            hotwords = ", ".join(hints.vocabulary) or None
            segments, _ = self._runtime.model.transcribe(
                audio, hints.language, beam_size=1, hotwords=hotwords
            )
            return "".join(segment.text for segment in segments).strip()
        window = self._window(audio, PADDING_FOR_DIGITS if hints.style else PADDING)
        result = self._decode(audio, hints, window)
        if result.loops and not result.invented(hints.voiced) and window < FULL_WINDOW:
            if not hints.urgent:
                return ""
            result = self._decode(audio, hints, FULL_WINDOW)
        return "" if result.invented(hints.voiced) else result.text

    def translate(self, audio: Audio, hints: Hints, begun: str) -> str:
        """The rest of an English translation that has `begun`. Empty where Whisper goes astray."""
        result = self._decode(audio, hints, self._window(audio, PADDING_FOR_DIGITS), "translate", begun)
        if result.loops:
            result = self._decode(audio, hints, FULL_WINDOW, "translate", begun) if hints.urgent else result
        return "" if result.loops or result.invented(hints.voiced) else result.text

    def language(self, audio: Audio) -> str:
        if not self._runtime.multilingual:
            raise ValueError("This Whisper model knows only English")
        features = self._features(audio, self._window(audio, PADDING))
        return self._runtime.language(features, self._tokenizer("en", "transcribe")).strip("<|>")

    def _window(self, audio: Audio, padding: float) -> float:
        wanted = max(SHORTEST_WINDOW, len(audio) / LISTENING_RATE + padding)
        return min(FULL_WINDOW, wanted) if self._short_window else FULL_WINDOW

    def _features(self, audio: Audio, window: float) -> Audio:
        frames = int(window * 50) * 2
        # Only the sound needs a spectrogram: silence sits at the floor, 8 decades below the peak.
        sound = self._spectrogram(np.pad(audio, (0, 400)))[:, :frames]
        floor = max(sound.max() - 2, -1.5)
        return np.pad(sound, ((0, 0), (0, frames - sound.shape[1])), constant_values=floor)

    def _decode(
        self, audio: Audio, hints: Hints, window: float, task: str = "transcribe", begun: str = ""
    ) -> Pass:
        tokenizer = self._tokenizer(hints.language, task)

        def tokens(text: str) -> list[int]:
            return list(tokenizer.encode(f" {text}"))[:MOST_PROMPT_TOKENS] if text else []

        example = tokens(EXAMPLES.get(hints.style, ""))
        expected = tokens(", ".join(hints.vocabulary))[: MOST_PROMPT_TOKENS - len(example)] + example
        prompt = [tokenizer.sot_prev, *expected] if expected else []
        prompt += [*tokenizer.sot_sequence, tokenizer.no_timestamps, *tokens(begun)]
        cap = min(220, 10 + int(len(audio) / LISTENING_RATE * TOKENS_PER_SECOND))
        features = self._features(audio, window)
        barred = self._digit_groups if hints.style == "digits" else []
        result = self._runtime.decode(features, tokenizer, prompt, tokens(hints.draft), cap, barred)
        text = tokenizer.decode(result.tokens).strip()
        return Pass(text, result.log_probability, result.no_speech, len(result.tokens) >= cap - 1)

    def _tokenizer(self, language: str, task: str) -> Tokenizer:
        return Tokenizer(self._vocabulary, self._runtime.multilingual, task, language)
