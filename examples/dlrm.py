"""A DLRM on click logs with Criteo's columns: `label`, the counts `I1` to `I13` and the ids `C1` to `C26`.

python examples/dlrm.py criteo/
"""

import argparse

import torch
from torch import nn

import headrace

DENSE = [f"I{number}" for number in range(1, 14)]
SPARSE = [f"C{number}" for number in range(1, 27)]
BUCKETS, WIDTH = 1000, 16


class Dlrm(nn.Module):
    def __init__(self):
        super().__init__()
        self.bottom = nn.Sequential(nn.Linear(len(DENSE), 64), nn.ReLU(), nn.Linear(64, WIDTH))
        self.tables = nn.ModuleList(nn.Embedding(BUCKETS, WIDTH) for _ in SPARSE)
        for table in self.tables:
            nn.init.normal_(table.weight, std=0.05)
        self.top = nn.Sequential(nn.Linear(WIDTH + (len(SPARSE) + 1) ** 2, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, dense, sparse):
        bottom = self.bottom(dense.clamp(min=0).log1p())
        vectors = torch.stack(
            [bottom, *(table(ids) for table, ids in zip(self.tables, sparse, strict=True))], 1
        )
        return self.top(torch.cat([bottom, (vectors @ vectors.mT).flatten(1)], 1)).squeeze(1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("logs")
parser.add_argument("--steps", type=int, default=1000)
args = parser.parse_args()

# The loader's threads gather the 40 columns into three tensors.
columns = {
    "label": headrace.Feature("label", torch.float32),
    "dense": headrace.Feature(DENSE, torch.float32, fill_null=0),
    "sparse": headrace.Feature(SPARSE, fill_null=0, hash_buckets=BUCKETS, feature_major=True),
}
loader = headrace.Loader(args.logs, 256, columns=columns, shuffle=True, steps=args.steps, output="torch")
model = Dlrm()
optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
for step, batch in enumerate(loader):
    loss = nn.functional.binary_cross_entropy_with_logits(
        model(batch["dense"], batch["sparse"]), batch["label"]
    )
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
