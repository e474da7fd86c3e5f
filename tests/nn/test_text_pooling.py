"""Text pooling against transformers' own forward pass, under the same weights."""

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from gnan_lib.nn.text_pooling import POOLINGS, PooledClassifier, attention_centrality

FAMILIES = ("bert", "roberta", "distilbert")


def small_config(family="bert", **changes):
    sizes = {"vocab_size": 40, "hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {
        "hidden_dim" if family == "distilbert" else "intermediate_size": 24,
        "max_position_embeddings": 40,
    }
    # Large weights make attention far from uniform, so that a wrong weighting shows.
    return transformers.AutoConfig.for_model(family, **sizes | {"initializer_range": 0.4} | changes)


def small_model(family="bert", pooling="self-attention", layers=None, **changes):
    torch.manual_seed(0)
    config = small_config(family, attn_implementation="eager", **changes)
    return PooledClassifier.from_config(config, pooling=pooling, layers=layers).eval()


def sentences(lengths=(5, 9, 1, 7, 3, 9, 2, 8, 4, 6, 5), width=None, pad=0):
    mask = torch.arange(width or max(lengths)) < torch.tensor(lengths)[:, None]
    ids = torch.full(mask.shape, pad)
    ids[mask] = torch.randint(2, 40, (sum(lengths),), generator=torch.Generator().manual_seed(1))
    return {"input_ids": ids, "attention_mask": mask.long()}


def reference_logits(model, batch):
    """The definitions, a sentence at a time, on transformers' states and eager attention."""
    output = model.base_model(**batch, output_attentions=True)
    pooled = []
    for row, mask in enumerate(batch["attention_mask"].bool()):
        states = output.last_hidden_state[row, mask]
        chosen = [
            output.attentions[layer - 1][row][:, mask][:, :, mask]
            for layer in model.config.pooling_layers
        ]
        received = torch.stack(chosen).mean(dim=(0, 1)).sum(dim=0)
        pooled.append(
            {
                "cls": states[0],
                "mean": states.mean(dim=0),
                "max": states.amax(dim=0),
                "self-attention": received @ states / len(states),
                "self-attention-sum": received @ states,
            }[model.config.pooling]
        )
    pooler = (
        model.pooler if model.config.model_type == "distilbert" else model.base_model.pooler.dense
    )
    return model.classifier(pooler(torch.stack(pooled)).tanh())


def gradients(model, logits):
    model.zero_grad()
    (logits * torch.linspace(-1, 2, logits.numel()).view_as(logits)).sum().backward()
    return {name: parameter.grad.clone() for name, parameter in model.named_parameters()}


def test_centrality_is_attention_received_so_the_hub_of_a_star_wins():
    star = torch.tensor([[0, 1, 0, 0], [1 / 3, 0, 1 / 3, 1 / 3], [0, 1, 0, 0], [0, 1, 0, 0]])
    scores = attention_centrality([star[None, None]], torch.ones(1, 4))
    torch.testing.assert_close(scores, torch.tensor([[1 / 12, 3 / 4, 1 / 12, 1 / 12]]))


@given(
    st.lists(st.lists(st.booleans(), min_size=5, max_size=5).filter(any), min_size=1, max_size=3)
)
def test_padding_neither_gives_nor_receives_centrality(rows):
    mask = torch.tensor(rows)
    attentions = torch.randn(
        2, len(rows), 3, 5, 5, generator=torch.Generator().manual_seed(0)
    ).softmax(dim=-1)
    scores = attention_centrality(tuple(attentions), mask)
    assert not scores[~mask].any()
    for row, real in enumerate(mask):
        expected = attentions[:, row][:, :, real][..., real].sum(dim=(0, 1, 2))
        torch.testing.assert_close(scores[row, real], expected / expected.sum())


@pytest.mark.parametrize(
    ("attentions", "message"),
    [
        ((), "eager"),
        (None, "eager"),
        ([None], "eager"),
        (torch.ones(1, 2, 3, 3), "sequence of"),
        ([torch.ones(1, 2, 4, 4)], "mask of"),
    ],
)
def test_centrality_explains_bad_attentions(attentions, message):
    with pytest.raises(ValueError, match=message):
        attention_centrality(attentions, torch.ones(1, 3))


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_and_gradients_follow_the_definitions(family, pooling):
    model = small_model(family, pooling, layers=(1, 3)).double()
    batch = sentences(pad=model.config.pad_token_id)
    if family == "bert":
        batch["token_type_ids"] = batch["input_ids"] % 2
    ours, expected = model(**batch).logits, reference_logits(model, batch)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(gradients(model, ours), gradients(model, expected))


def test_the_route_with_dropout_computes_the_same_function():
    model = small_model(hidden_dropout_prob=0.0, attention_probs_dropout_prob=1e-12).double()
    ours, expected = (
        model.train()(**sentences()).logits,
        reference_logits(model.eval(), sentences()),
    )
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(gradients(model, ours), gradients(model, expected))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_an_accelerators_single_wide_grid_computes_the_same_function(pooling, monkeypatch):
    monkeypatch.setattr(
        "gnan_lib.nn.text_packing._grid_shape", lambda device, sentences: (sentences, 8)
    )
    model = small_model(pooling=pooling).double()
    ours, expected = model(**sentences()).logits, reference_logits(model, sentences())
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(gradients(model, ours), gradients(model, expected))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_step_reads_nothing_back_from_the_device(pooling):
    """The meta device holds no values, so a synchronisation raises, as does a stray host tensor."""
    model = small_model(pooling=pooling).to("meta").train()
    model(**sentences(), labels=torch.zeros(11, dtype=torch.long)).loss.backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("family", FAMILIES)
def test_padding_may_stand_on_the_left(family):
    model = small_model(family).double()
    batch = {
        name: tensor.flip(1) for name, tensor in sentences(pad=model.config.pad_token_id).items()
    }
    torch.testing.assert_close(model(**batch).logits, reference_logits(model, batch))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_sentence_pools_alike_whatever_its_padding_and_neighbours(pooling):
    model = small_model(pooling=pooling)
    # All states are then negative, so that zeros standing for padding would win a maximum.
    model.bert.encoder.layer[-1].output.LayerNorm.bias.data.fill_(-5)
    model.bert.pooler.dense.weight.data *= 0.02
    alone = model(sentences([5])["input_ids"]).logits[0]
    for lengths, width in [([5], 8), ([5], 32), ([5, 20], 32)]:
        torch.testing.assert_close(model(**sentences(lengths, width)).logits[0], alone)


@pytest.mark.parametrize(
    "labels",
    [torch.arange(11) % 3, torch.linspace(0, 5, 11), torch.eye(11, 3)],
    ids=["class", "score", "multi-label"],
)
def test_cls_pooling_is_bert_for_sequence_classification(labels, tmp_path):
    num_labels = 1 if labels.is_floating_point() and labels.dim() == 1 else 3
    theirs = transformers.BertForSequenceClassification(small_config(num_labels=num_labels)).eval()
    theirs.save_pretrained(tmp_path)
    ours = PooledClassifier.from_pretrained(tmp_path, pooling="cls")
    assert ours.state_dict().keys() == theirs.state_dict().keys()
    actual, expected = ours(**sentences(), labels=labels), theirs(**sentences(), labels=labels)
    torch.testing.assert_close((actual.logits, actual.loss), (expected.logits, expected.loss))


@pytest.mark.parametrize("family", FAMILIES)
def test_centrality_by_layer_matches_eager_attention(family):
    model = small_model(family)
    batch = sentences(pad=model.config.pad_token_id)
    attentions = model.base_model(**batch, output_attentions=True).attentions
    expected = torch.stack(
        [attention_centrality([layer], batch["attention_mask"]) for layer in attentions]
    )
    torch.testing.assert_close(model.centrality(**batch), expected)


def test_attention_is_received_before_dropout():
    model = small_model(
        pooling="self-attention-sum", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.5
    )
    # With every last state all ones, the pooled vector is the total attention received.
    model.bert.encoder.layer[-1].output.LayerNorm.weight.data.zero_()
    model.bert.encoder.layer[-1].output.LayerNorm.bias.data.fill_(1)
    pooled = []
    model.bert.pooler.dense.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0]))
    model.train()(**sentences())
    torch.testing.assert_close(pooled[0][:, 0], sentences()["attention_mask"].sum(dim=1).float())


def test_attention_dropout_is_on_in_training():
    model = small_model(hidden_dropout_prob=0.0).train()
    assert not torch.allclose(model(**sentences()).logits, model(**sentences()).logits)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("layers", "reached"), [((3,), True), ((1, 2), False)])
def test_gradients_reach_the_chosen_queries_through_the_pooling_weights(layers, reached, training):
    model = small_model(layers=layers).train(training)
    last = model.bert.encoder.layer[2].attention
    last.output.dense.weight.data.zero_()  # cuts these queries' only other path to the logits
    model(**sentences()).logits.square().sum().backward()
    assert bool(last.self.query.weight.grad.any()) is reached


def test_an_adapter_around_a_projection_is_called():
    model = small_model().double()
    attention = model.bert.encoder.layer[0].attention.self
    attention.value = torch.nn.Sequential(attention.value, torch.nn.Tanh())
    torch.testing.assert_close(model(**sentences()).logits, reference_logits(model, sentences()))


@pytest.mark.parametrize(("depth", "expected"), [(2, [1, 2]), (6, [3, 4, 5, 6])])
def test_layers_default_to_the_last_four_that_exist(depth, expected):
    assert small_model(num_hidden_layers=depth).config.pooling_layers == expected


@pytest.mark.parametrize("family", FAMILIES)
def test_trainer_trains_it_and_it_loads_back(family, tmp_path):
    encoder = transformers.AutoModel.from_config(small_config(family, initializer_range=0.05))
    encoder.save_pretrained(tmp_path / "encoder")
    model = PooledClassifier.from_pretrained(
        tmp_path / "encoder", pooling="self-attention-sum", layers=[2], num_labels=3
    )
    torch.testing.assert_close(model.base_model.state_dict(), encoder.state_dict())

    batch = sentences(pad=model.config.pad_token_id) | {"labels": torch.arange(11) % 3}
    rows = [{name: values[row] for name, values in batch.items()} for row in range(11)]
    arguments = transformers.TrainingArguments(
        tmp_path / "log",
        num_train_epochs=10,
        learning_rate=1e-2,
        use_cpu=True,
        save_strategy="no",
        report_to=[],
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=rows)
    before = trainer.evaluate(rows)["eval_loss"]
    trainer.train()
    assert trainer.evaluate(rows)["eval_loss"] < before
    assert trainer.predict(rows).predictions.shape == (11, 3)

    model.save_pretrained(tmp_path / "saved")
    loaded = PooledClassifier.from_pretrained(tmp_path / "saved")
    assert (loaded.config.pooling, loaded.config.pooling_layers) == ("self-attention-sum", [2])
    torch.testing.assert_close(loaded(**batch).logits, model.eval()(**batch).logits)
    assert (
        PooledClassifier.from_pretrained(tmp_path / "saved", pooling="max").config.pooling == "max"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": (0, 1)}, "from 1 to 3"),
        ({"layers": (3, 4)}, "from 1 to 3"),
        ({"layers": ()}, "one or more"),
        ({"layers": 2}, "must list"),
        ({"layers": (2, 2)}, "twice"),
        ({"pooling": "sum"}, "Unknown pooling 'sum'"),
        ({"is_decoder": True}, "needs an encoder"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        small_model(**options)


def test_an_unsupported_model_is_refused_by_name(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="bert, roberta, distilbert, not 'gpt2'"):
        PooledClassifier.from_pretrained(tmp_path)


def test_a_misspelt_keyword_is_refused(tmp_path):
    small_model().save_pretrained(tmp_path)
    with pytest.raises(TypeError, match="poolling"):
        PooledClassifier.from_pretrained(tmp_path, poolling="max")


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (sentences([3, 0]), "Row 1 .* all padding"),
        (sentences([41]), "truncation"),
        (sentences([3]) | {"attention_mask": torch.ones(1, 4)}, "share a shape"),
    ],
)
def test_bad_batches_are_explained(batch, message):
    with pytest.raises(ValueError, match=message):
        small_model()(**batch)


@pytest.mark.cuda
@pytest.mark.parametrize("pooling", POOLINGS)
def test_cuda_agrees_with_the_processor(pooling):
    model = small_model(pooling=pooling)
    expected = model(**sentences()).logits
    expected_gradients = gradients(model, expected)
    actual = model.cuda()(**sentences()).logits.cpu()
    torch.testing.assert_close(
        (actual, gradients(model, actual)),
        (expected, expected_gradients),
        atol=1e-3,
        rtol=1e-3,
        check_device=False,
    )
