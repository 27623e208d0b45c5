import pytest
import torch
from torch.nn import functional

from gazeline.models.resnet import Conv3x3, ResNet18


@pytest.mark.parametrize(("size", "stride"), [((2, 3), 1), ((4, 6), 2), ((3, 5), 2)])
def test_the_matrix_product_is_the_convolution(size, stride):
    torch.manual_seed(0)
    layer = Conv3x3(8, 4, stride).to(memory_format=torch.channels_last)
    features = torch.randn(5, 8, *size, requires_grad=True)
    wanted = functional.conv2d(features, layer.weight, None, stride, 1)
    with torch.autocast("cpu", torch.bfloat16):
        found = layer(features)
    assert "Convolution" not in found.grad_fn.name()
    pull = torch.randn_like(wanted)
    results = [
        (output.float(), *torch.autograd.grad(output, (features, layer.weight), pull))
        for output in (found, wanted)
    ]
    torch.testing.assert_close(*results, atol=0.15, rtol=0.02)


def test_the_backbone_is_resnet_18():
    weights = dict(ResNet18(64).named_parameters())
    # The published count, less the classifier and two of the three colours.
    assert sum(map(torch.numel, weights.values())) == 11_689_512 - 513_000 - 2 * 64 * 49
    assert weights["layer4.0.downsample.0.weight"].shape == (512, 256, 1, 1)
