"""From a platform's message to a prompt: access, routing, commands and prompt assembly."""
