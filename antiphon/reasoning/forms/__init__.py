"""Tool use for a small model. It fills in a form with what the caller wants, and code decides the rest."""
