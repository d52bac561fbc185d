"""What an agent knows from files, and finding the passages that a turn needs."""
