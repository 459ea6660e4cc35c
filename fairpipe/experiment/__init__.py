"""The benchmark: params in, records out. `repeat.run_repeat` is the place to start reading."""
