"""Looking after what is stored: backup, restore, retention and erasure."""
