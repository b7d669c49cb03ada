"""Model versions, on the disk and in memory."""
