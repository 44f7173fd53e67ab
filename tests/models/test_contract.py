"""What every variant of both models must do. A new recipe is tested as soon as it is in its table."""

import pytest
import torch
from tiny_models import VARIANTS, family_of, predict
from torch.testing import assert_close
from transformers import AutoModel


@pytest.fixture(params=VARIANTS)
def model(request, tiny_model):
    return tiny_model(request.param)


def test_a_saved_model_gives_the_same_outputs(model, tmp_path):
    with torch.no_grad():  # Away from their first values, which a loader that drew them anew could repeat.
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert predict(loaded) == predict(model)


def test_outputs_do_not_depend_on_neighbours_in_the_batch(model):
    together, apart = family_of(model).together_and_apart(model)
    assert_close(together, apart, rtol=1e-4, atol=1e-5)


def test_every_trained_weight_gets_a_finite_gradient(model):
    family_of(model).loss(model.train()).backward()
    gradients = {name: weight.grad for name, weight in family_of(model).trained(model).items()}
    assert gradients
    assert [name for name, each in gradients.items() if each is None or not each.isfinite().all()] == []


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_tiny_set_can_be_learnt(tiny_model, variant):
    model = tiny_model(variant, dropout=0.0)  # At this width its noise would drown a few steps.
    family = family_of(model)
    first_loss = family.loss(model).item()
    optimizer = torch.optim.Adam(model.train().parameters(), lr=0.01)
    for _ in range(20):
        optimizer.zero_grad()
        if (loss := family.loss(model)) < 0.01:  # Past this, Adam's momentum only carries the weights off again.
            break
        loss.backward()
        optimizer.step()
    assert family.loss(model.eval()).item() < first_loss / 2
    assert family.answers(predict(model)) == family.truth
