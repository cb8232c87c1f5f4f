"""Turning the files that people send into what a model can take: text, or a small picture."""
