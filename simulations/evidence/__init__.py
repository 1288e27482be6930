"""Whether the tests, intervals and bands of `evidence` hold."""
