"""Where training runs: processes on this machine, or tasks on a Ray cluster."""
