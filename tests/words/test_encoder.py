import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hier_sgg.errors import InputError
from hier_sgg.words import embed

WORDS = ["on", "in", "Sitting on", "to the left of", "hard hat", "größer", "x" * 90, ""]


def test_vectors_are_those_of_transformers(tiny_encoder):
    import torch
    import transformers

    model = transformers.BertModel.from_pretrained(tiny_encoder, add_pooling_layer=False)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=f"{tiny_encoder}/tokenizer.json", pad_token="[PAD]"
    )
    batch = tokenizer(WORDS, padding=True, truncation=True, max_length=64, return_tensors="pt")
    with torch.no_grad():
        states = model(**batch).last_hidden_state * batch["attention_mask"][..., None]
    vectors = embed(WORDS, tiny_encoder)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, torch.nn.functional.normalize(states.sum(1)), atol=2e-6)


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(tiny_encoder):
    words = [*WORDS, *(f"word {n}" for n in range(200))]
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda word: embed([word], tiny_encoder), words)))
    np.testing.assert_allclose(embed(words, tiny_encoder), alone, atol=1e-6)
    assert len(np.unique(alone.round(3), axis=0)) == len(words)


def test_underscores_are_spaces_and_no_words_give_no_rows(tiny_encoder):
    np.testing.assert_array_equal(embed(["sit_on"], tiny_encoder), embed(["sit on"], tiny_encoder))
    assert embed([], tiny_encoder).shape == (0, 32)


@pytest.mark.parametrize(
    ("file_name", "text", "cause"),
    [
        ("1_Pooling/config.json", '{"pooling_mode_cls_token": true}', "mean pooling"),
        ("config.json", '{"model_type": "mpnet", "hidden_act": "gelu"}', "not a BERT"),
        ("model.safetensors", "cut off", "cannot be used as a text encoder"),
    ],
)
def test_another_kind_of_encoder_is_refused(tiny_encoder, tmp_path, file_name, text, cause):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    (folder / file_name).write_text(text)
    with pytest.raises(InputError, match=cause):
        embed(["on"], folder)


def test_the_real_encoder_gives_its_known_vector(real_encoder):
    # The example on the model's card. Its first values also pin the revision.
    vector = embed(["This is an example sentence"], real_encoder)[0]
    assert vector.shape == (384,)
    np.testing.assert_allclose(vector[:4], [0.0676569, 0.0634959, 0.0487131, 0.0793050], atol=1e-5)


def test_a_missing_encoder_is_reported_with_the_words_that_need_it(tmp_path):
    with pytest.raises(InputError, match=r"needed for 'juggling': the model folder .* has no"):
        embed(["juggling"], tmp_path)
