"""The agent between calls: its sources of events, the work on them, and reaching its owner."""
