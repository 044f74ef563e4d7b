"""Times Kiln beside other compilers on the same fused workloads; bench/run starts it."""
