import torch


def test_geometry_stays_in_fp32_under_bf16(network):
    with torch.autocast("cpu", torch.bfloat16):
        output = network(torch.rand(2, 1, 64, 96))
    assert output.landmarks_px.dtype == output.optical_axis_deg.dtype == torch.float32
