"""The packed model against the paper's equations, written out for one sentence and one bag at a time."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hf_bootnre.models import convolution_encoder
from hf_bootnre.models.configuration_bagre import BagREConfig
from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
from hf_bootnre.relations import RECIPES
from hf_bootnre.relations.trainer import new_model

VARIANTS = [name for name in RECIPES if "-att-" in name]
# Adjacent names at both ends, the tail first, a long name, nested names, one token, and far beyond the distance limit.
SENTENCES = [(2, [0, 1, 1, 2]), (9, [6, 7, 1, 2]), (11, [2, 6, 8, 10]), (8, [1, 5, 2, 3]), (1, [0, 1, 0, 1])]
SENTENCES += [(30, [9, 10, 20, 22]), (6, [0, 2, 4, 5]), (7, [5, 7, 2, 3]), (5, [1, 2, 3, 4])]
BAG_SIZES, GROUP_SIZES, LABELS = [2, 1, 3, 1, 2], [3, 1, 1], [2, 2, 2, 0, 1]


def random_model(**settings):
    torch.manual_seed(0)
    shape = {"vocab_size": 12, "word_size": 4, "distance_size": 2, "max_distance": 3, "num_filters": 5}
    model = BagREForRelationClassification(BagREConfig(num_labels=3, **{"dropout": 0, **shape, **settings})).double()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return model


def packed_inputs():
    sizes, spans = map(torch.tensor, zip(*SENTENCES, strict=True))
    ids = torch.randint(12, (int(sizes.sum()),), generator=torch.Generator().manual_seed(1))
    return {"input_ids": ids, "sentence_sizes": sizes, "spans": spans, "bag_sizes": torch.tensor(BAG_SIZES)}


def plain_sentence(model, ids, spans):
    encoder, limit = model.encoder, model.config.max_distance
    columns = [functional.pad(encoder.words(ids), (0, 0, 1, 1))]
    for embedding, (start, end) in [(encoder.head_distances, spans[:2]), (encoder.tail_distances, spans[2:])]:
        distances = [t - start if t < start else max(t - end + 1, 0) for t in range(-1, len(ids) + 1)]
        columns.append(embedding(torch.tensor(distances).clamp(-limit, limit) + limit))
    outputs = encoder.convolution(torch.cat(columns, 1).T).T.tanh()
    if model.config.sentence_encoder == "cnn":
        return outputs.max(0).values
    (_, first), (second_start, second) = sorted([spans[:2], spans[2:]])
    cuts = [first, second] if first <= second_start else [max(first, second)] * 2
    return torch.cat([part.max(0).values if len(part) else 0 * outputs[0] for part in outputs.tensor_split(cuts)])


def plain_bags(model, inputs):
    """For each bag, B of Eq. 1: one row for each relation as the query."""
    sentences = inputs["input_ids"].split(inputs["sentence_sizes"].tolist())
    rows = torch.stack(
        [plain_sentence(model, ids, spans) for ids, (_, spans) in zip(sentences, SENTENCES, strict=True)]
    )
    return [(model.relations.weight[0] @ bag.T).softmax(1) @ bag for bag in rows.split(BAG_SIZES)]


def plain_group(bags):
    units = [bag / bag.norm(dim=1, keepdim=True) for bag in bags]
    gamma = torch.stack([sum((unit * other).sum(1) for other in units if other is not unit) for unit in units])
    return sum(beta[:, None] * unit for beta, unit in zip(gamma.softmax(0), units, strict=True))


@pytest.fixture(params=[(0, 7), (0, 2048), (1000, 2048)], ids=["tables in passes", "tables", "matrix product"])
def _each_convolution(request, monkeypatch):
    for name, value in zip(["MIN_TOKENS_FOR_TABLES", "TOKENS_PER_PASS"], request.param, strict=True):
        monkeypatch.setattr(convolution_encoder, name, value)


@pytest.mark.usefixtures("_each_convolution")
@pytest.mark.parametrize("variant", VARIANTS)
def test_training_has_the_loss_and_gradients_of_the_equations(variant):
    model, inputs, labels = random_model(**RECIPES[variant].model).train(), packed_inputs(), torch.tensor(LABELS)
    grouped = variant.endswith("bag-att")
    fast = model(**inputs, labels=labels, group_sizes=torch.tensor(GROUP_SIZES) if grouped else None)

    bags = plain_bags(model, inputs)
    if "-bl" in variant:
        bags = [bag[label].expand_as(bag) for bag, label in zip(bags, LABELS, strict=True)]
    if grouped:
        bags[:3] = [plain_group(bags[:3])] * 3
    logits = torch.stack([(model.relations.weight[0] * bag).sum(1) + model.relations.bias[0] for bag in bags])
    loss = functional.cross_entropy(logits, labels)

    assert_close(fast.logits, logits)
    weights = list(model.parameters())
    assert_close(torch.autograd.grad(fast.loss, weights), torch.autograd.grad(loss, weights))


@pytest.mark.usefixtures("_each_convolution")
@pytest.mark.parametrize("variant", VARIANTS)
def test_prediction_has_the_scores_of_the_equations(variant):
    model, inputs = random_model(**RECIPES[variant].model, dropout=0.5).eval(), packed_inputs()
    logits = torch.stack(plain_bags(model, inputs)) @ model.relations.weight[0].T + model.relations.bias[0]
    plain = logits.softmax(2).diagonal(0, 1, 2) if "-bl" in variant else logits.diagonal(0, 1, 2).softmax(1)
    assert_close(model(**inputs).scores, plain)
    assert_close(model(**inputs, labels=torch.tensor(LABELS)).scores, plain)


@pytest.mark.parametrize("hidden_size", [0, 6])
def test_a_bag_never_teaches_the_fold_that_scores_it(hidden_size):
    model = random_model(num_folds=3, hidden_size=hidden_size, pair_features=2, multi_label=True, trained_layers=0)
    pooled, features = torch.randn(4, model.encoder.width), torch.randn(4, 2)
    bag = {"pooled": pooled, "pair_features": features, "bag_sizes": torch.tensor([4])}
    model.train()(**bag, labels=torch.tensor([[0.2, 1, 0]]), folds=torch.tensor([1])).loss.backward()
    for layer in filter(None, [model.hidden, model.relations]):
        assert layer.weight.grad.flatten(1).any(1).tolist() == [True, False, True]

    model.eval()
    own = [model(**bag, folds=torch.tensor([fold])).logits for fold in range(3)]
    assert not torch.allclose(own[0], own[1])
    assert_close(model(**bag).logits, sum(own) / 3)
    assert_close(model(**bag, folds=torch.tensor([-1])).logits, sum(own) / 3)
    parts = torch.cat([model.score_sentences(pooled[part], features[part]) for part in (slice(1), slice(1, 4))])
    assert_close(model.attend(parts, torch.tensor([4]), torch.tensor([2])).logits, own[2])


def test_a_label_without_weight_teaches_nothing():
    model = random_model(multi_label=True).train()
    weights = torch.tensor([1.0, 0, 1]).expand(5, 3)
    model(**packed_inputs(), labels=torch.tensor(LABELS), label_weights=weights).loss.backward()
    assert model.relations.weight.grad[0].any(1).tolist() == [True, False, True]


@pytest.mark.parametrize(("trained_layers", "expected"), [(0, set()), (1, {"1"}), (6, {"0", "1"})])
def test_only_the_top_layers_train(tiny_encoder, trained_layers, expected):
    recipe = replace(RECIPES["default"], model={"sentence_encoder": "transformer", "trained_layers": trained_layers})
    transformer = new_model(recipe, ["NA", "in"], tiny_encoder).encoder.transformer
    assert {name.split(".")[2] for name, weight in transformer.named_parameters() if weight.requires_grad} == expected


@pytest.mark.usefixtures("_each_convolution")
def test_mixed_precision_gives_nearly_the_same_loss_and_gradients():
    model = random_model(**RECIPES["paper"].model).float().train()
    inputs = packed_inputs() | {"labels": torch.tensor(LABELS), "group_sizes": torch.tensor(GROUP_SIZES)}
    with torch.autocast("cpu", torch.bfloat16):
        rough = model(**inputs).loss
    exact, weights = model(**inputs).loss, list(model.parameters())
    assert_close(rough, exact, atol=0.02, rtol=0)
    assert_close(torch.autograd.grad(rough, weights), torch.autograd.grad(exact, weights), atol=0.05, rtol=0)
