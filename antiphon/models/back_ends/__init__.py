"""Agents elsewhere that can be the reasoner. Each runs its own tools."""
