"""The analyses that a config requests, with one subpackage for each capability.

`core.Analysis` computes them lazily. Each subpackage has a `serialization` module, and `results`
assembles their output into the results JSON.
"""
