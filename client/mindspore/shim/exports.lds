{ global: kiln_*; local: *; };
