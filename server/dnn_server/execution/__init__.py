"""Where work runs: on the event loop, on a thread, in a process or on Ray."""
