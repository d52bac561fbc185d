"""The int8 engine's loop, in its worker process.

Each order is a generator that yields what it needs read. A step gathers several into one pass.
"""

import codecs
from collections.abc import Generator, Sequence
from functools import lru_cache
from pathlib import Path

import llguidance
import numpy as np

from antiphon.errors import first_line
from antiphon.models.llm.local.caches import Caches
from antiphon.models.llm.local.drafting import OPENING, Drafter
from antiphon.models.llm.local.network import Cache, Floats, Network, Reading
from antiphon.models.llm.local.orders import Chances, Order, Progress
from antiphon.models.llm.local.prompts import Prompts

Work = Generator[Reading, None, None]
LIKELIEST = 40
RECENT = 24  # tokens after which logits are kept


class Int8Engine:
    def __init__(self, folder: Path, context: int, threads: int, shortcuts: bool) -> None:
        self._network, self._shortcuts = Network(folder, context, threads), shortcuts
        shape = self._network.shape
        self._context = min(context, shape.longest)
        self._prompts = Prompts(folder, shape.vocabulary)
        self._caches = Caches(shape, self._context, folder / "prompts")
        self._matcher = lru_cache(32)(self._compile)
        self._drafter = Drafter()
        self._work: dict[int, Work] = {}
        self._wants: dict[int, Reading] = {}
        self._progress: dict[int, Progress] = {}
        self._busy: set[str] = set()

    def step(
        self, orders: dict[int, Order | None], urgent: list[int], released: list[str]
    ) -> dict[int, Progress]:
        """`orders` are all that are still wanted, with None for those that it has been given before."""
        for number in self._work.keys() - orders.keys():
            self._work.pop(number).close()
            self._wants.pop(number, None)
        for conversation in released:
            self._caches.release(conversation, self._busy)
        self._progress = {}
        for number, order in orders.items():
            if order:
                self._work[number] = self._carry_out(number, order)
                self._advance(number)
        sharing = [number for number in urgent if number in self._wants][: self._network.lanes]
        if sharing and not self._progress:  # what needed no pass does not wait for one
            self._network.read([self._wants.pop(number) for number in sharing])
            for number in sharing:
                self._advance(number)
        return self._progress

    def _advance(self, number: int) -> None:
        try:
            self._wants[number] = next(self._work[number])
        except StopIteration:
            self._news(number).end = self._news(number).end or "whole"
        except Exception as error:  # a template or a grammar may fail in any way, for this order alone
            self._progress[number] = Progress(first_line(error), end="failed")

    def _news(self, number: int) -> Progress:
        return self._progress.setdefault(number, Progress())

    def _carry_out(self, number: int, order: Order) -> Work:
        prompts = self._prompts
        tokens = (prompts.open if order.kind in ("read", "keep") else prompts.closed)(order.messages)
        if len(tokens) >= self._context:
            raise ValueError(f"The prompt's {len(tokens)} tokens exceed the context size of {self._context}")
        cache = self._caches.for_prompt(order.sequence, tokens, self._busy)
        self._busy.add(order.sequence)
        try:
            if order.kind == "write":
                yield from self._write(number, order, cache, tokens)
            elif order.kind == "peek":
                yield from self._peek(number, order, cache, tokens)
            elif order.kind == "read":
                yield from self._catch_up(cache, tokens, [], order.piece)
            elif not self._caches.load(cache, tokens):
                yield from self._catch_up(cache, tokens, [], order.piece)
                self._caches.save(cache, tokens)
        finally:
            self._busy.discard(order.sequence)

    def _catch_up(self, cache: Cache, tokens: list[int], wanted: Sequence[int], piece: int) -> Work:
        """Leaves the cache holding these tokens, and the logits after each `wanted` number of them."""
        shared = cache.shared_with(tokens)
        start = min([shared, *(at - 1 for at in wanted if at > shared or at not in cache.logits)])
        if start < len(tokens):
            cache.rewind(start)
            cache.logits = {at: logits for at, logits in cache.logits.items() if at > start - RECENT}
        while start < len(tokens):
            end = min(start + piece, len(tokens))
            # The last are always kept: what was read ahead is often the whole turn.
            yield Reading(
                cache, tokens[start:end], sorted(at for at in {*wanted, len(tokens)} if start < at <= end)
            )
            start = end

    def _peek(self, number: int, order: Order, cache: Cache, tokens: list[int]) -> Work:
        """The template and a likely opening share the pass, so a reply that follows has a head start."""
        asked = tokens
        if order.opening is not None:
            asked = self._prompts.open([*order.messages[:-1], (order.messages[-1][0], order.opening)])
        if not self._shortcuts or tokens[: len(asked)] != asked:
            tokens = asked
        known = cache.shared_with(asked) == len(asked) and len(asked) in cache.logits
        if not known:
            ahead = [] if tokens is asked else self._draft(order, tokens, len(tokens), [])
            wanted = [len(asked), *range(len(tokens), len(tokens) + len(ahead) + 1)]
            yield from self._catch_up(cache, (tokens + ahead)[: self._context], wanted, order.piece)
        self._news(number).chances = self._likeliest(cache.logits[len(asked)])

    def _likeliest(self, logits: Floats) -> Chances:
        weights = np.exp(logits - logits.max())
        weights /= weights.sum()
        best = np.argpartition(-weights, LIKELIEST)[:LIKELIEST].tolist()
        return [(self._prompts.bytes_of(t).decode(errors="replace"), float(weights[t])) for t in best]

    def _write(self, number: int, order: Order, cache: Cache, tokens: list[int]) -> Work:
        matcher = self._matcher(order.grammar).deep_copy() if order.grammar else None
        decoder, guess = codecs.getincrementaldecoder("utf-8")("replace"), self._prompts.encode(order.guess)
        begun, cap = len(tokens), min(len(tokens) + order.max_tokens, self._context)
        cached = cache.shared_with(tokens)
        opening = self._drafter.begin(_role(order))
        while not (matcher and matcher.is_stopped()):
            if len(tokens) >= cap:
                self._news(number).end = "cut"
                return
            # Forced tokens need no logits, and are read with the next that do.
            forced = matcher.compute_ff_tokens() if matcher and self._shortcuts else []
            if not forced and (cache.shared_with(tokens) < len(tokens) or len(tokens) not in cache.logits):
                draft = self._draft(order, tokens, begun, guess)[: cap - len(tokens) - 1]
                draft = draft[: matcher.validate_tokens(draft)] if matcher else draft
                wanted = range(len(tokens), len(tokens) + len(draft) + 1)
                yield from self._catch_up(cache, tokens + draft, wanted, order.piece + len(draft))
            for token in forced[: cap - len(tokens)] or [_choose(cache.logits[len(tokens)], matcher)]:
                if token in self._prompts.ends:
                    return
                if matcher and not matcher.consume_token(token):
                    raise ValueError(f"The grammar failed: {matcher.get_error()}")
                tokens.append(token)
                opening += [token] * (len(opening) < OPENING)
                self._news(number).tokens = begun, cached, len(tokens) - begun
                self._news(number).text += decoder.decode(self._prompts.bytes_of(token))

    def _draft(self, order: Order, tokens: list[int], begun: int, guess: list[int]) -> list[int]:
        return self._drafter.draft(_role(order), tokens, begun, guess) if self._shortcuts else []

    def _compile(self, grammar: str) -> llguidance.LLMatcher:
        # llguidance lexes a rule as a whole, but the root byte by byte, which overflows its parser.
        grammar = "root ::= whole-answer\n" + grammar.replace("root ::=", "whole-answer ::=", 1)
        matcher = llguidance.LLMatcher(
            self._prompts.for_grammars, llguidance.grammar_from("gbnf", grammar), log_level=0
        )
        if matcher.is_error():
            raise ValueError(f"The grammar is not valid: {matcher.get_error()}")
        return matcher


def _role(order: Order) -> int:
    return hash((order.messages[0], order.grammar))


def _choose(logits: Floats, matcher: llguidance.LLMatcher | None) -> int:
    if matcher:
        allowed = np.unpackbits(np.frombuffer(matcher.compute_bitmask(), np.uint8), bitorder="little")
        if matcher.is_error():  # it would allow only the end
            raise ValueError(f"The grammar failed: {matcher.get_error()}")
        logits = np.where(allowed[: len(logits)], logits, -np.inf)
    return int(logits.argmax())
