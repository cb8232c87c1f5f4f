"""The terminal client behind `chat`. It shows only what the gateway holds."""
