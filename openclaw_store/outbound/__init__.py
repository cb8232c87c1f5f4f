"""From a model's words to delivered chunks."""
