import pytest
import torch

from gazeline.models.adam import Adam


@pytest.mark.parametrize("is_decoupled", [False, True])
def test_its_steps_are_those_of_torchs_own_adam_to_the_bit(is_decoupled):
    torch.manual_seed(0)
    ours = [torch.randn(4, 3, 2, 2).to(memory_format=torch.channels_last), torch.randn(5)]
    theirs = [weight.clone() for weight in ours]
    optimiser = Adam(ours, 0.1, is_decoupled=is_decoupled)
    reference = torch.optim.Adam(
        theirs, weight_decay=0.1, decoupled_weight_decay=is_decoupled, fused=True
    )
    for step, learning_rate in enumerate([0.1, 0.03, 0.2]):
        optimiser.zero_grad()
        reference.zero_grad()
        for index in [0] if step == 1 else [0, 1]:  # a weight may go without a gradient
            ours[index].grad = theirs[index].grad = torch.randn_like(ours[index])
        optimiser.step(learning_rate)
        reference.param_groups[0]["lr"] = learning_rate
        reference.step()
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
