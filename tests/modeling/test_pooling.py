import pytest
import torch
from tests.helpers import random_boxes
from torch.testing import assert_close
from torchvision.ops import roi_align

from hier_sgg.modeling.layers import linear
from hier_sgg.modeling.relation.pooling import SparseROIAlign


@pytest.mark.parametrize("sampling_ratio", [0, 2])
@pytest.mark.parametrize("side", [1, 3, 7])
def test_values_and_gradients_equal_torchvisions(sampling_ratio, side):
    torch.manual_seed(side)
    maps = torch.randn(2, 5, 19, 23, requires_grad=True)
    odd = torch.tensor(
        [[0.0, 0, 92, 76], [9, 9, 9, 9], [5, 5, 5, 40], [-30, -30, 20, 20], [200, 0, 300, 9]]
    )
    boxes = torch.cat([random_boxes(40, side), odd])
    rois = torch.cat([torch.randint(2, (len(boxes), 1)), boxes], 1)
    ours = SparseROIAlign((side, side), 0.25, sampling_ratio)(maps, rois)
    theirs = roi_align(maps, rois, side, 0.25, sampling_ratio, aligned=True)
    assert_close(ours, theirs)
    direction = torch.randn_like(theirs)
    gradients = [torch.autograd.grad(out, maps, direction) for out in (ours, theirs)]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_linear_layer_run_as_a_convolution_gives_the_same():
    x, weight, bias = torch.randn(40, 9, 160), torch.randn(130, 160), torch.randn(130)
    assert_close(linear(x, weight, bias), x @ weight.T + bias, atol=1e-4, rtol=1e-4)
