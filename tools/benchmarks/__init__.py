"""The sections of `tools/benchmark.py`. Each is a function from a `Bench` to its `Job`s."""
