"""From bytes, frames, records and pictures to sheets of typed columns. Nothing here opens a path."""
