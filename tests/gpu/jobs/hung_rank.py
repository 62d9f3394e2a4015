"""Two ranks under torchrun. The second blocks on the host, and the first then waits in a kernel
that spins, as it would in NCCL, which refuses two ranks on one GPU."""
import threading

import torch
from torch import distributed, nn

STEPS = 40
SPIN_CYCLES = 10**12

distributed.init_process_group("gloo")
with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(2048, 2048), nn.GELU(), nn.Linear(2048, 2048))
    inputs = torch.randn(8192, 2048)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
for step in range(STEPS + 1):
    distributed.barrier()
    if step == STEPS and distributed.get_rank() == 1:
        threading.Event().wait()  # planted
    model(inputs).square().mean().backward()
    if step == STEPS:
        torch.cuda._sleep(SPIN_CYCLES)
    torch.cuda.current_stream().synchronize()
    optimizer.step()
    optimizer.zero_grad()
