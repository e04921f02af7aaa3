"""A small transformer on a mix of two raw text sources, packed as they are read. Run it again to resume.

python examples/language_model.py 'web/*.json.gz' books/ --tokenizer openai-community/gpt2
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import headrace

SEQ_LEN, WIDTH, HEADS = 64, 64, 2


class LanguageModel(nn.Module):
    def __init__(self, vocab_size):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocab_size, WIDTH), nn.Embedding(SEQ_LEN, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, vocab_size)

    def forward(self, tokens, positions):
        # A token sees only the earlier ones of its own document, which starts at a zero position.
        document = (positions == 0).cumsum(1)
        is_visible = (document[:, :, None] == document[:, None, :]).tril()
        states = self.tokens(tokens) + self.positions(positions)
        return self.head(self.block(states, ~is_visible.repeat_interleave(HEADS, 0)))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("web")
parser.add_argument("books")
parser.add_argument("--tokenizer", required=True)
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--checkpoint", type=Path, default=Path("language_model.pt"))
args = parser.parse_args()

pack = headrace.Pack(args.tokenizer, SEQ_LEN, layout="shifted", weights="tokens")
mix = [headrace.Stream(args.web, proportion=0.8), headrace.Stream(args.books, proportion=0.2)]
loader = headrace.Loader(mix, 8, pack=pack, shuffle=True, steps=args.steps, output="torch")
model = LanguageModel(pack.tokenizer.vocab_size)
optimizer = torch.optim.AdamW(model.parameters(), 3e-3)

parts = {"model": model, "optimizer": optimizer, "data": loader}
if args.checkpoint.exists():
    for name, state in torch.load(args.checkpoint).items():
        parts[name].load_state_dict(state)

for step, batch in enumerate(loader, loader.state_dict()["step"]):
    logits = model(batch["input"], batch["positions"])
    loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch["labels"].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
    if (step + 1) % 10 == 0:
        draft = args.checkpoint.with_suffix(".draft")
        torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
        draft.replace(args.checkpoint)
