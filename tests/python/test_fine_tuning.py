"""Examples are packed whole, with the loss on their answers alone."""

import json

import numpy as np
import pytest
import tokenizers
from documents import segments_of
from small_tokenizers import byte_level, sentence_piece

import headrace
from headrace import Loader, Pack

PLAIN = (
    "{% for m in messages %}<|im|>{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|im|>assistant\n{% endif %}"
)
MARKED = (
    "{% for m in messages %}<|im|>{{ m.role }}\n{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}</s>{% endgeneration %}"
    "{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)
THINKS_LAST = PLAIN.replace(
    "{{ m.content }}", "{% if loop.last and m.role == 'assistant' %}<hm>{% endif %}{{ m.content }}"
)
CHAT = [
    {"role": role, "content": content}
    for role, content in [("user", "one, please"), ("assistant", "one"), ("user", "é?"), ("assistant", "two")]
]


@pytest.fixture(scope="module")
def owner():
    tokenizer = tokenizers.Tokenizer.from_str(byte_level().to_str())
    tokenizer.add_special_tokens(["<|im|>", "</s>"])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return tokenizer


def write(folder, rows):
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "a.jsonl"


def examples_of(source, pack, owner):
    """Each example's text, and that of the tokens with a loss."""
    examples = []
    for batch in Loader(source, 4, pack=pack):
        for tokens, segments, mask in zip(
            batch["tokens"], batch["segment_ids"], batch["loss_mask"], strict=True
        ):
            assert not mask[segments == 0].any()
            for ids, flags in zip(segments_of(tokens, segments), segments_of(mask, segments), strict=True):
                answer = [token for token, flag in zip(ids, flags, strict=True) if flag]
                text = owner.decode(ids, skip_special_tokens=False)
                assert ids == owner.encode(text).ids or pack.truncate
                examples.append((text, owner.decode(answer, skip_special_tokens=False)))
    return examples


def test_completions_have_the_loss_and_examples_stay_whole(tmp_path, owner):
    rows = [{"q": f"Count to {n}:", "a": " one" * n} for n in range(1, 25)]
    source = write(tmp_path, [*rows, {"q": "unanswered"}, {"a": "unasked"}, {"q": "in ", "a": "the"}])
    examples = examples_of(source, Pack(owner, 64, prompt="q", completion="a"), owner)
    expected = [(f"{row['q']}{row['a']}</s>", f"{row['a']}</s>") for row in rows]
    # " the" is one token.
    assert sorted(examples) == sorted([*expected, ("unasked</s>",) * 2, ("in the</s>", " the</s>")])


@pytest.mark.parametrize(
    ("template", "answers"),
    [(PLAIN, "one</s>two</s>"), (MARKED, "one</s>two</s>"), (THINKS_LAST, "one</s><hm>two</s>")],
)
def test_the_assistants_messages_have_the_loss(tmp_path, owner, template, answers):
    pack = Pack(owner, 128, messages="chat", chat_template=template)
    ((text, trained),) = examples_of(write(tmp_path, [{"chat": CHAT}, {"chat": None}]), pack, owner)
    assert text.replace("<hm>", "") == "".join(f"<|im|>{m['role']}\n{m['content']}</s>" for m in CHAT)
    assert trained == answers
    pack = Pack(owner, 128, prompt="before", completion="last", chat_template=template)
    source = write(tmp_path, [{"before": CHAT[:3], "last": CHAT[3:]}])
    assert examples_of(source, pack, owner) == [(text, answers.removeprefix("one</s>"))]


def test_a_template_in_utf16_is_named(tmp_path, owner):
    owner.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").write_text(PLAIN, encoding="utf-16")
    with pytest.raises(headrace.CorruptError, match=r"chat_template\.jinja: the file is not in UTF-8"):
        Loader(write(tmp_path, [{"messages": CHAT}]), 1, pack=Pack(tmp_path, 128, messages="messages"))


@pytest.mark.parametrize("file", ["chat_template.jinja", "tokenizer_config.json"])
def test_the_template_is_found_beside_the_tokenizer(tmp_path, owner, file):
    owner.save(str(tmp_path / "tokenizer.json"))
    source = write(tmp_path, [{"messages": CHAT}])
    with pytest.raises(headrace.UsageError, match="has no chat template"):
        Loader(source, 1, pack=Pack(tmp_path, 128, messages="messages"))
    settings = json.dumps({"chat_template": [{"name": "default", "template": PLAIN}]})
    (tmp_path / file).write_text(settings if file.endswith("json") else PLAIN)
    assert examples_of(source, Pack(tmp_path, 128, messages="messages"), owner)[0][1] == "one</s>two</s>"


def test_every_layout_masks_the_same_tokens(tmp_path, owner):
    source = write(tmp_path, [{"q": "What is it?", "a": " It is so."}] * 2)
    ours, hf, shifted, maxtext = (
        next(
            iter(
                Loader(
                    source,
                    1,
                    pack=Pack(owner, 40, prompt="q", completion="a", bos=False, pad=0, layout=layout),
                )
            )
        )
        for layout in ("headrace", "hf", "shifted", "maxtext")
    )
    tokens, mask = ours["tokens"][0], ours["loss_mask"][0] == 1
    assert ours["segment_ids"].max() == 2
    labels = np.where(mask, tokens, -100)
    for inputs in (hf["input_ids"], shifted["input"], maxtext["inputs"]):
        assert inputs[0].tolist() == tokens.tolist()
    assert hf["labels"][0].tolist() == labels.tolist()
    assert shifted["labels"][0].tolist() == [*labels[1:], -100]
    assert (
        np.where(maxtext["targets_segmentation"], maxtext["targets"], -100).tolist()
        == shifted["labels"].tolist()
    )


def test_a_long_example_is_an_error_or_cut_or_skipped(tmp_path, owner):
    source = write(tmp_path, [{"q": "a", "a": " b"}, {"q": "a", "a": " the" * 30}])
    columns = {"prompt": "q", "completion": "a"}
    with pytest.raises(headrace.CorruptError, match=r"a\.jsonl: line 2.*32 tokens, and a row holds 8"):
        examples_of(source, Pack(owner, 8, **columns), owner)
    assert examples_of(source, Pack(owner, 8, truncate=True, **columns), owner)[1][1] == " the" * 7
    assert len(examples_of(headrace.open(source, skip_bad=1), Pack(owner, 8, **columns), owner)) == 1


@pytest.mark.parametrize(
    ("template", "messages", "cause"),
    [
        (PLAIN, CHAT[:1], "no message whose"),
        (
            "{{ raise_exception('roles must alternate') if messages|length == 1 }}" + MARKED,
            CHAT[1:2],
            "must alternate",
        ),
        ("{{ messages.__class__.__mro__ if messages|length == 1 }}" + MARKED, CHAT[1:2], "unsafe"),
    ],
)
def test_a_conversation_that_cannot_be_rendered_names_its_line(tmp_path, owner, template, messages, cause):
    source = write(tmp_path, [{"chat": CHAT}, {"chat": messages}])
    with pytest.raises(headrace.CorruptError, match=f"line 2.*{cause}"):
        examples_of(source, Pack(owner, 128, messages="chat", chat_template=template), owner)


def test_what_cannot_work_is_refused(tmp_path, owner):
    source = write(tmp_path, [{"chat": CHAT, "q": "a"}])
    for options, message in [
        ({"prompt": "q"}, "prompt with completion"),
        ({"messages": "chat", "method": "concatenate"}, "would split them"),
        ({"messages": "chat", "eos": True}, "cannot be given with messages"),
        ({"messages": "q"}, "must be a list of messages"),
        ({"prompt": "q", "completion": "chat"}, "both text, or both lists"),
        ({"messages": "chat", "chat_template": "{% if %}"}, "the chat template: line 1"),
    ]:
        with pytest.raises(headrace.UsageError, match=message):
            Loader(source, 1, pack=Pack(owner, 8, **options))
    with pytest.raises(headrace.UsageError, match="as ordinary text"):
        Loader(source, 1, pack=Pack(sentence_piece("bpe"), 8, messages="chat", chat_template=PLAIN))
