"""How good the lists are, on a file of past events. docs/evaluate.md is the reference.

`events` puts a file in order, `splits` says what is hidden and when it is asked for, a contender
answers, `trial` collects the answers, and `metrics` scores them. `study` does it all for a command.
"""
