"""A real model's conversations, beside transformers."""

import json

import pytest
import transformers

import headrace

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = [
    {"role": "user", "content": "What is 2 + 2?"},
    {"role": "assistant", "content": "It is 4.\n\nAnything else?"},
    {"role": "user", "content": "再见"},
    {"role": "assistant", "content": "再见!"},
]


@pytest.mark.parametrize("given", ["name", "object"])
def test_the_ids_are_those_of_apply_chat_template(tmp_path, given):
    try:
        owner = transformers.AutoTokenizer.from_pretrained(MODEL)
    except OSError as error:
        pytest.skip(f"the Hub did not give {MODEL}: {error}")
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": CHAT}))
    pack = headrace.Pack(MODEL if given == "name" else owner, 128, messages="messages", layout="hf")
    (batch,) = headrace.Loader(tmp_path, 1, pack=pack)
    expected = owner.apply_chat_template(CHAT, return_dict=True)["input_ids"]
    assert batch["input_ids"][0, : len(expected)].tolist() == expected
    labels = batch["labels"][0]
    answers = "".join(f"{message['content']}<|im_end|>\n" for message in CHAT[1::2])
    assert owner.decode(labels[labels != -100]) == answers
