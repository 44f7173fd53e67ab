import pytest
import torch

from hf_bootnre.messages import InputError
from hf_bootnre.training import Checkpoint, choose_recipe, reseed, start_run


def test_each_position_of_a_run_has_its_own_repeatable_numbers():
    def draw(*position):
        reseed(*position)
        return torch.rand(1).item()

    assert draw(0, 1) == draw(0, 1)
    assert len({draw(0), draw(0, 0), draw(0, 1), draw(1, 0), draw(-1)}) == 5


def test_a_failed_save_leaves_the_previous_checkpoint(tmp_path):
    checkpoint = Checkpoint(tmp_path / "out", "settings", start_run(None, 0), resume=True)
    assert checkpoint.load() is None
    checkpoint.save(epoch=1)
    with pytest.raises(TypeError):
        checkpoint.save(epoch=(n for n in [2]))
    assert checkpoint.load() == {"epoch": 1}
    assert Checkpoint(tmp_path / "out", "settings", checkpoint.accelerator).load() is None
    assert not list(tmp_path.iterdir())


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(InputError, match="Choose one of fast, paper"):
        choose_recipe("quick", {"fast": 1, "paper": 2})
