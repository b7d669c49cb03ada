"""What the engine needs of the machine: memory, files, CPUs and imports."""
