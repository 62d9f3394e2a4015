"""Reads the norm of every gradient back in each step."""
import torch

import common
import network

model, optimizer = network.build(layers=12)
inputs = network.batch(28)
norms = []


def log_norms(*_):
    for parameter in model.parameters():
        for part in parameter.grad.chunk(3):
            norms.append(part.norm().item())  # planted


if not common.mended():
    optimizer.register_step_pre_hook(log_norms)
for step in common.steps(70, torch.cuda.synchronize):
    network.train(model, optimizer, inputs)
