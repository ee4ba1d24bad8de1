"""Computing runs: pools of processes, the direct way for small runs, and the durable queue."""
