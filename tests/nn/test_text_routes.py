"""What PyTorch and transformers can do to a model, they can do to a ``PooledClassifier``."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from text_samples import PACKED, gradients, sentences, small_model, take_the_padded_route
from torch.nn.utils import prune

from gnan_lib.nn import text_products
from gnan_lib.nn.text_pooling import PooledClassifier, attention_centrality

# One with a packed route, one that calls a registered attention function, and two that do not.
KINDS = ["bert", "modernbert", "mpnet", "deberta-v2"]


def logits(model, *lengths):
    return model(**sentences(*lengths)).logits


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", PACKED)
def test_a_plain_model_skips_transformers_forward_pass(family, monkeypatch, tmp_path):
    small_model(family).save_pretrained(tmp_path)
    model = PooledClassifier.from_pretrained(tmp_path)
    expected = logits(take_the_padded_route(copy.deepcopy(model)))
    monkeypatch.setattr(type(model.base_model), "forward", None)
    assert_close(logits(model), expected)


@pytest.mark.parametrize(
    "name", ["", "embeddings", "pooler", "encoder.layer.1", "encoder.layer.0.attention.self.query"]
)
@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook", "full_backward_hook"])
@pytest.mark.filterwarnings("ignore:.*[bB]ackward hook")
def test_hooks_fire(kind, name):
    model, calls = small_model(), []
    if kind == "full_backward_hook" and not name:
        name = "encoder.layer.2.attention"  # PyTorch cannot hook a module that returns a mapping.
    getattr(model.bert.get_submodule(name), f"register_{kind}")(lambda *_: calls.append(1))
    logits(model).sum().backward()
    assert calls == [1]


def test_a_hook_on_all_modules_sees_the_layers():
    model, seen = small_model(), []
    with torch.nn.modules.module.register_module_forward_hook(lambda *call: seen.append(call[0])):
        logits(model)
    assert all(layer in seen for layer in model.blocks())


def test_a_replaced_projection_is_called():
    model, doubled = small_model(), small_model()
    attention = model.blocks()[0].attention.self
    attention.value = torch.nn.Sequential(attention.value, torch.nn.Linear(16, 16, bias=False))
    attention.value[1].weight.data = 2 * torch.eye(16)
    for parameter in doubled.blocks()[0].attention.self.value.parameters():
        parameter.data *= 2
    assert_close(logits(model), logits(doubled))


def test_a_pruned_projection_keeps_training():
    model = small_model()
    query = prune.l1_unstructured(model.blocks()[0].attention.self.query, "weight", 0.5)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(2):
        gradients(model, logits(model))
        optimizer.step()
    actual = logits(model)
    prune.remove(query, "weight")
    assert_close(actual, logits(model))


# transformers' DeBERTa reads its table of relative positions in a way that offloading cannot see.
@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert", "mpnet"])
def test_weights_may_be_offloaded(family, tmp_path):
    model = small_model(family)
    model.save_pretrained(tmp_path)
    places = {name: "cpu" for name, _ in model.named_children()} | {model.base_model_prefix: "disk"}
    loaded = PooledClassifier.from_pretrained(
        tmp_path, device_map=places, offload_folder=tmp_path / "offload"
    )
    assert next(loaded.parameters()).is_meta
    assert_close(logits(loaded), logits(model))


def replicate(module):
    """What ``DataParallel`` makes for each GPU: a module whose weights are no parameters."""
    replica = module._replicate_for_data_parallel()
    for name, child in module._modules.items():
        replica._modules[name] = None if child is None else replicate(child)
    for name, parameter in module._parameters.items():
        setattr(replica, name, None if parameter is None else parameter.clone())
    return replica


@pytest.mark.parametrize("family", KINDS)
def test_replicas_run_side_by_side(family):
    model, lengths = small_model(family, layers=[2]).double(), [[3, 5], [9, 2, 4]] * 2
    with ThreadPoolExecutor(2) as pool:
        actual = torch.cat(list(pool.map(lambda part: logits(replicate(model), part), lengths)))
    expected = torch.cat([logits(model, part) for part in lengths])
    assert_close(actual, expected)
    assert_close(gradients(model, actual), gradients(model, expected))


@pytest.mark.parametrize("family", ["bert", "mpnet"])
def test_it_compiles_to_one_graph(family):
    model = small_model(family, num_hidden_layers=1).double()
    actual = logits(torch.compile(model, backend="aot_eager", fullgraph=True))
    assert_close(actual, logits(model))
    assert_close(gradients(model, actual), gradients(model, logits(model)))


@pytest.mark.parametrize("family", [*KINDS, "roberta", "distilbert"])
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
def test_a_trace_follows_its_inputs(family):
    model = small_model(family)
    traced = torch.jit.trace(model, tuple(sentences([4, 4]).values()), strict=False)
    assert_close(traced(*sentences().values())["logits"], logits(model))


@pytest.mark.parametrize("family", ["bert", "modernbert", "deberta-v2"])
def test_gradient_checkpointing_keeps_the_gradients(family):
    def step(model):
        torch.manual_seed(1)
        return gradients(model, logits(model.train()))

    model = small_model(family)
    model.gradient_checkpointing_enable()
    assert_close(step(model), step(take_the_padded_route(small_model(family))))
    model.gradient_checkpointing_enable({"use_reentrant": True})
    with pytest.raises(ValueError, match="use_reentrant=False"):
        step(model)


@pytest.mark.parametrize("family", KINDS)
def test_it_takes_and_returns_what_transformers_classifiers_do(family):
    model, batch = small_model(family), sentences()
    embedded = model.get_input_embeddings()(batch["input_ids"])
    actual, states, attentions = model(
        inputs_embeds=embedded,
        attention_mask=batch["attention_mask"],
        output_attentions=True,
        output_hidden_states=True,
        return_dict=False,
    )
    assert_close(actual, logits(model))
    assert [layer.shape for layer in states] == [embedded.shape] * 4
    shares = attention_centrality(attentions, batch["attention_mask"])
    assert_close(shares, model.centrality(**batch).mean(dim=0))
    thinned = model.train()(**batch, output_attentions=True).attentions
    assert_close(thinned[-1].sum(dim=-1), torch.ones(11, 2, 9))


def test_attention_that_cannot_be_read_before_dropout_is_refused():
    model = take_the_padded_route(small_model())
    expected = logits(model)
    model.set_attn_implementation("eager")
    with pytest.raises(ValueError, match="set_attn_implementation"):
        logits(model)
    model.set_attn_implementation("gnan_lib")
    assert_close(logits(model), expected)


@pytest.mark.parametrize("family", KINDS)
def test_a_used_model_can_be_pickled(family):
    model = small_model(family)
    expected = logits(model)
    assert_close(logits(pickle.loads(pickle.dumps(model))), expected)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("family", ["bert", "distilbert"])
@pytest.mark.parametrize("instructions", ["AVX2", "AVX512"])
def test_onednn_trains_float32_alike_and_leaves_the_rest_alone(family, instructions, monkeypatch):
    model, calls, apply = small_model(family), [], text_products.OneDNNLinear.apply
    expected = gradients(model, logits(model))
    monkeypatch.setattr(text_products, "on_amd", lambda: True)
    monkeypatch.setattr(text_products, "_FEWEST_TERMS", 0)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    monkeypatch.setattr(
        text_products.OneDNNLinear, "apply", lambda *a: calls.append(1) or apply(*a)
    )
    for context in (torch.no_grad(), torch.autocast("cpu", torch.bfloat16)):
        with context:
            logits(model)
    assert not calls
    assert_close(gradients(model, logits(model)), expected)
    assert len(calls) == 3 * 4 * (3 if instructions == "AVX512" else 1)
