"""A caller for a back end that is tested without a call."""

from contextlib import asynccontextmanager

from fakes import adapter

from antiphon.models.protocols import RemoteTurn

KEY = "a-key-that-is-long-enough-for-hermes"


class Caller:
    def __init__(self, answer=""):
        self.answer = answer
        self.questions, self.sessions = [], []

    async def ask(self, question):
        self.questions.append(question)
        return self.answer


def run(agent, text="Tidy up", caller=None, **more):
    caller = caller or Caller()
    return agent.run(RemoteTurn(text, "call", "Be brief.", caller.ask, caller.sessions.append, **more))


async def hear(agent, *args, **options):
    return "".join([text async for text in run(agent, *args, **options)])


@asynccontextmanager
async def started(name, url, key=KEY):
    back_end = adapter("language model", f"{name}:", base_url=url, api_key=key, key_setting="reasoner_key")
    await back_end.start()
    try:
        yield back_end
    finally:
        await back_end.close()
