"""The job of docs/walkthrough.md: a vision transformer that trains on augmented random images."""
import argparse

import torch
from torchvision import datasets, models, transforms

parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=2)
workers = parser.parse_args().workers

augment = transforms.Compose([transforms.RandomResizedCrop(224),
                              transforms.ColorJitter(0.4, 0.4, 0.4), transforms.ToTensor()])
images = datasets.FakeData(50 * 64, (3, 320, 320), num_classes=1000, transform=augment)
loader = torch.utils.data.DataLoader(images, batch_size=64, num_workers=workers, pin_memory=True)

with torch.device("cuda"):
    model = models.vit_l_16()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)

for inputs, labels in loader:
    inputs, labels = inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True)
    with torch.autocast("cuda", dtype=torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print("loss", loss.item())
