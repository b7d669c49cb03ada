"""The readers of table files. Each takes a binary stream and gives sheets."""
