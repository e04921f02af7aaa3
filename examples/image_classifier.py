"""A small convolutional network on WebDataset shards of `jpg` and `cls` members.

python examples/image_classifier.py 'train-{000..127}.tar' --classes 1000
"""

import argparse
import io

import numpy as np
import torch
from PIL import Image
from torch import nn

import headrace

SIDE = 64


def decode(batch, rng):
    """Runs on the loader's threads. `rng` gives the same crops and flips after a resume."""
    pixels = np.empty((batch.num_rows, SIDE, SIDE, 3), np.uint8)
    for row, jpeg in enumerate(batch["jpg"].to_pylist()):
        image = Image.open(io.BytesIO(jpeg)).convert("RGB")
        side = min(image.size) * 0.9
        left, top = rng.uniform(0, np.subtract(image.size, side))
        crop = np.asarray(image.resize((SIDE, SIDE), box=(left, top, left + side, top + side)))
        pixels[row] = crop[:, ::-1] if rng.random() < 0.5 else crop
    return torch.from_numpy(pixels).permute(0, 3, 1, 2), batch["cls"]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shards")
parser.add_argument("--classes", type=int, required=True)
parser.add_argument("--steps", type=int, default=1000)
args = parser.parse_args()

model = nn.Sequential(
    *(nn.Conv2d(3, 16, 4, stride=4), nn.ReLU(), nn.Conv2d(16, 64, 4, stride=4), nn.ReLU()),
    *(nn.Flatten(), nn.Linear(64 * (SIDE // 16) ** 2, args.classes)),
)
optimizer = torch.optim.AdamW(model.parameters())
loader = headrace.Loader(
    args.shards, 32, columns=["jpg", "cls"], shuffle=True, steps=args.steps, output="torch", transform=decode
)
for step, (images, labels) in enumerate(loader):
    loss = nn.functional.cross_entropy(model(images / 255 - 0.5), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
