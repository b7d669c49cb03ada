"""The `dnn` command: a file for each group of commands."""
