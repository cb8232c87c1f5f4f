"""What the pipeline keeps, as immutable values. The stages pass them on; the store saves them."""
