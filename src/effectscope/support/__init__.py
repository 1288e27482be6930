"""What every layer needs: threads, memory, files, checks, randomness and types."""
