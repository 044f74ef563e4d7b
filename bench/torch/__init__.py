"""Training steps under torch.compile: Kiln beside Inductor."""
