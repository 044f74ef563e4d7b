"""Data-parallel training, with every rank's kernels from one Kiln server.

    kiln serve &
    KILN_SERVER=localhost:7420 torchrun --standalone --nproc-per-node=4 examples/torch_ddp.py

The ranks together compile each kernel once, and a second job compiles none.
"""

import torch
import torch.distributed as dist
from torch import nn

import kiln.torch


class Classifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.norm, self.scores = (
            nn.Linear(64, 256),
            nn.LayerNorm(256),
            nn.Linear(256, 10),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.scores(nn.functional.gelu(self.norm(self.hidden(x))))


dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
model = Classifier()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
compiled = torch.compile(nn.parallel.DistributedDataParallel(model), backend="kiln")

torch.manual_seed(rank)
for step in range(20):
    x = torch.randn(32, 64)
    loss = nn.functional.cross_entropy(compiled(x), x[:, :10].argmax(1))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if rank == 0 and step % 5 == 0:
        print(f"step {step}: loss {loss.item():.6f}\n", end="", flush=True)

report = kiln.torch.report()
print(f"rank {rank}: {report.compiles} compiles, {report.hits} hits\n", end="", flush=True)
dist.destroy_process_group()
