import pytest
import torch

from gazeline.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(16, 144), (32, 64), (24, 24)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(rng, shape):
    left, _, right = torch.linalg.svd(torch.tensor(rng.normal(size=shape)).float(), False)
    values = torch.linspace(1, 20, shape[0])
    found = left.T @ orthogonalise(left * values @ right) @ right.T
    assert (found - found.diag().diag()).abs().max() < 0.01
    assert 0.6 < found.diag().min() < found.diag().max() < 1.25


def test_a_step_moves_a_kernel_and_a_bias_alike_whatever_their_gradients_scale(rng):
    kernel, bias = torch.zeros(16, 8, 3, 3), torch.zeros(16)
    kernel.grad = 1e-3 * torch.tensor(rng.normal(size=kernel.shape)).float()
    bias.grad = torch.full((16,), 50.0)
    downhill = -kernel.grad.flatten()
    Muon([kernel, bias], weight_decay=0).step(learning_rate=1)
    assert kernel.square().mean().sqrt() == pytest.approx(0.2, rel=0.25)
    assert torch.cosine_similarity(kernel.flatten(), downhill, dim=0) > 0.9
    assert bias.tolist() == pytest.approx([-1] * 16)
