"""The talker: the fast model that keeps the conversation going."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from antiphon.models.protocols import Message, Request
from antiphon.models.registry import Models
from antiphon.reasoning.history import History, Item
from antiphon.reasoning.knowledge.recall import Recall
from antiphon.reasoning.reply_options import ReplyOptions
from antiphon.reasoning.routing import FACTS, OWN_LABELS, Routes

KEPT_AFTER_TRIMMING = 6
CHARACTERS_PER_TOKEN = 2.5  # cautious, and leaves room for the answer
ROOMY_CAP = 1024  # tokens, for what is not only speech: written answers, arguments, a model's own voice
OWN_WORDS = f'root ::= ("{FACTS}") ": " [^\\n]+'
STATUS = "(Status, not from the caller: "
NO_WORDS = "(a sound, with no words in it)"


def steady(words: str) -> str:
    """The caller's words without the punctuation that ASR changes from one pass to the next.

    One changed comma would cost the cached prompt from there on, and a last full stop costs a token.
    """
    return re.sub(r"(?<=\w)-(?=[^\W\d])|,(?= )|(?<!\.)[.,]$", " ", words).replace("  ", " ").strip()


class Talker:
    """Builds prompts that only ever grow at the end, so that the model's cache of them survives."""

    def __init__(self, models: Models, history: History, conversation: str, routes: Routes | None) -> None:
        self.instructions = ""
        self.holding_line = ""  # it is left out of the prompt, or a small model would copy it
        self.resting = False  # nobody is there to answer, so no prompt is read and no turn is scored
        self.model, self.routes = models.talker, routes
        self.options = ReplyOptions(text_only=models.text_only)
        self.recordings: dict[str, bytes] = {}  # of the turn that awaits its answer, by item
        self._history, self._conversation = history, conversation
        self.can = models.talker_can
        self.recall: Recall | None = None
        self._forgotten = 0

    @property
    def has_results(self) -> bool:
        return any(item.call and item.author == "status" for item in self._history.items)

    async def informed(self, request: Request) -> Request:
        """With the passages that its turns need. The last message is searched for."""
        if not self.recall:
            return request
        if not (words := request.messages[-1].content).startswith(STATUS):
            await self.recall.look_up(words)
        return self.recall.added_to(request)

    def with_note(self, note: str) -> Request:
        """The prompt for a reasoner that speaks, which sees the items that wait for a reply to end too."""
        messages = (*self._prompt(self._history.all, takes_calls=False), _status(note))
        return self.recall.added_to(Request(messages)) if self.recall else Request(messages)

    def request(self, words: str | None = None) -> Request:
        """The prompt for the history, and for the caller's `words` if they are not in it yet."""
        routes, options = self.routes, self.options
        items = self._history.items if options.context is None else list(options.context)
        functions = () if self.can.takes_grammar else options.functions
        messages = self._prompt(items, takes_calls=bool(functions))
        grammar = routes.grammar if routes and self.can.takes_grammar else None
        if words is not None:
            messages.append(Message("user", steady(words)))
        elif messages[-1].role in ("system", "assistant"):  # or the model would take its reply for finished
            messages.append(_status("it is your turn to speak."))
        elif grammar and items and items[-1].author == "result":  # or it would make the call again
            grammar = OWN_WORDS
        request = Request(tuple(messages), conversation=self._conversation, grammar=grammar)
        if functions or options.text_only or options.max_tokens:
            must_call = bool(functions) and options.must_call
            cap = max(options.max_tokens or 0, ROOMY_CAP)
            return replace(request, tools=functions, must_call=must_call, max_tokens=cap)
        return request

    def _prompt(self, items: list[Item], *, takes_calls: bool) -> list[Message]:
        routes = self.routes
        if self._forgotten > len(items) - KEPT_AFTER_TRIMMING:  # items have been deleted
            self._forgotten = max(0, len(items) - KEPT_AFTER_TRIMMING)
        system = f"{self.instructions}\n\n{routes.instructions}" if routes else self.instructions
        opening = [Message("system", system), *(routes.examples if routes else ())]
        kept = items[self._forgotten :]
        size = sum(len(m.content) for m in opening) + sum(len(item.text) + 25 for item in kept)
        size += (
            sum(len(text) for item in kept for text in self.recall.found_for(item.text)) if self.recall else 0
        )
        if self.can.cache and size > self.can.cache.context * CHARACTERS_PER_TOKEN:
            # Dropping a little on every turn would spoil the cache on every turn.
            self._forgotten = max(self._forgotten, len(items) - KEPT_AFTER_TRIMMING)
        return [*opening, *self._messages(items[self._forgotten :], takes_calls=takes_calls)]

    def _messages(self, items: list[Item], *, takes_calls: bool) -> Iterator[Message]:
        """Providers insist that each call is followed at once by its result, however late that came."""
        results = {item.call.id: item.text for item in items if item.call and item.author == "result"}
        calls = {item.call.id for item in items if item.call and item.author == "call" and takes_calls}
        for are_calls, group in groupby(items, lambda item: item.author == "call" and takes_calls):
            if not are_calls:
                others = (item for item in group if not (item.call and item.call.id in calls))
                yield from filter(None, map(self._message, others))
                continue
            made = tuple(item.call for item in group if item.call)  # together, as only the first is signed
            yield Message("assistant", "", made)
            for call in made:
                yield Message("tool", results.get(call.id, "No result yet."), tool_call_id=call.id)

    def _message(self, item: Item) -> Message | None:
        own = item.text.removeprefix(self.holding_line).lstrip()
        said = item.written or own + ("…" if item.cut else "")
        match item.author:
            case "caller" if item.id in self.recordings:
                return Message("user", "", audio=self.recordings[item.id])
            case "caller":
                return Message(
                    "user", item.text if item.typed else steady(item.text) or NO_WORDS, images=item.images
                )
            case "status":
                return _status(item.text)
            case "reasoner":
                return _status(f"you told them: {said}")
            case "result" if item.call:
                return _status(
                    f"{item.call.name} returned: {item.text}\nTell the caller that, in a sentence."
                )
            case "aside" | "call":
                label = item.call.name if item.call else item.label
                return Message("assistant", label) if self.routes and label else None
            case _ if not item.written and self.holding_line.startswith(item.text):
                return None
            case _ if self.routes:
                return Message("assistant", f"{item.label or OWN_LABELS[0]}: {said.lstrip()}")
            case _:
                return Message("assistant", said)


def _status(text: str) -> Message:
    return Message("user", f"{STATUS}{text})")
