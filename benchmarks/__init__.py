"""Speed and memory, against the tools that people use.

Run `python -m benchmarks --help`.
"""
