from antiphon import Agent

agent = Agent(
    instructions="You answer the phone at Harbor Dental. Answer in one short sentence.",
    greeting="Harbor Dental, how can I help?",
)
