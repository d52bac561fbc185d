"""One pass of Whisper, in its worker process.

The stock call pads every clip to 30 s, and encoding that padding is most of its time. The encoder
accepts fewer frames, but the decoder was trained to stop by seeing silence, so with too little of it
the text goes round in circles. We keep some padding, and redo a pass that shows the symptom.
"""

import re
from dataclasses import dataclass

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer

from antiphon.models.protocols import Hints
from antiphon.voice.audio import LISTENING_RATE, Audio, silence

FULL_WINDOW = 30.0
SHORTEST_WINDOW = 9.0
PADDING, PADDING_FOR_DIGITS = 4.5, 10.0  # no grammar tells a number where to stop
TOKENS_PER_SECOND = 9  # above the fastest speech, so reaching it means a loop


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
    def __init__(self, folder: str, short_window: bool, threads: int) -> None:
        self._model = WhisperModel(folder, compute_type="int8", cpu_threads=threads, device="cpu")
        self._short_window = short_window
        self._tokenizers: dict[str, Tokenizer] = {}
        self._decode(silence(0.1, LISTENING_RATE), Hints(), SHORTEST_WINDOW)

    def transcribe(self, audio: Audio, hints: Hints) -> str:
        if not self._short_window:
            hotwords = ", ".join(hints.vocabulary) or None
            segments, _ = self._model.transcribe(audio, hints.language, beam_size=1, hotwords=hotwords)
            return "".join(segment.text for segment in segments).strip()
        padding = PADDING_FOR_DIGITS if hints.digits and hints.urgent else PADDING
        window = min(FULL_WINDOW, max(SHORTEST_WINDOW, len(audio) / LISTENING_RATE + padding))
        result = self._decode(audio, hints, window)
        if result.loops and not result.invented(hints.voiced) and window < FULL_WINDOW:
            if not hints.urgent:
                return ""
            result = self._decode(audio, hints, FULL_WINDOW)
        return "" if result.invented(hints.voiced) else result.text

    def _decode(self, audio: Audio, hints: Hints, window: float) -> Pass:
        tokenizer = self._tokenizer(hints.language)
        frames = int(window * 50) * 2
        # Only the sound needs a spectrogram: silence sits at the floor, 8 decades below the peak.
        sound = self._model.feature_extractor(np.pad(audio, (0, 400)))[:, :frames]
        floor = max(sound.max() - 2, -1.5)
        features = np.pad(sound, ((0, 0), (0, frames - sound.shape[1])), constant_values=floor)
        prompt = self._model.get_prompt(
            tokenizer, [], without_timestamps=True, hotwords=", ".join(hints.vocabulary) or None
        )
        cap = min(220, 10 + int(len(audio) / LISTENING_RATE * TOKENS_PER_SECOND))
        [result] = self._model.model.generate(
            self._model.encode(features),
            [prompt],
            beam_size=1,
            # CTranslate2 writes at most half of max_length, and counts the prompt against the whole.
            max_length=min(448, max(2 * cap, len(prompt) + cap)),
            return_scores=True,
            return_no_speech_prob=True,
        )
        tokens = result.sequences_ids[0]
        text = tokenizer.decode(tokens).strip()
        return Pass(text, result.scores[0], result.no_speech_prob, len(tokens) >= cap - 1)

    def _tokenizer(self, language: str) -> Tokenizer:
        if language not in self._tokenizers:
            multilingual = self._model.model.is_multilingual
            self._tokenizers[language] = Tokenizer(
                self._model.hf_tokenizer, multilingual, "transcribe", language
            )
        return self._tokenizers[language]
