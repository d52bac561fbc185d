"""`antiphon bench`: a simulated caller makes real calls and times the audio that it receives."""
