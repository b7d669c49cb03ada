"""Reading files and frames into typed columns.

A source becomes `Sheet`s of raw columns. `understanding` guesses their kinds for training, and
`matching` gives them the kinds that a model has stored.
"""
