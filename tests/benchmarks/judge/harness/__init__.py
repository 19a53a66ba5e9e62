"""What the benchmark's cells import. It goes into their project, so it needs nothing but PyTorch."""
