import copy

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from hier_sgg.modeling import HierarchyGuidedModule
from hier_sgg.modeling.relation import hgm
from hier_sgg.modeling.relation.hgfl import AttentionFusion


def plain_hgm(module, coarse, fine, counts):
    """Eqs. 1 to 7 as the paper writes them, on N×C×L maps."""

    def conv(layers, x):
        linear, norm, _ = layers
        statistics = norm.running_mean, norm.running_var
        x = F.conv1d(x, linear.weight[:, :, None])
        return F.batch_norm(x, *statistics, norm.weight, norm.bias, module.training).relu()

    coarse, fine = coarse.transpose(1, 2), fine.transpose(1, 2)
    a, b = conv(module.f_a, coarse.relu()), conv(module.f_b, fine.relu())
    squeezed = conv(module.f_s, b)[:, 0]
    image_of = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    s = []
    for i in range(len(a)):
        full = a[i] @ squeezed[image_of == image_of[i]].T
        s.append(full.max(1).values if module.pooling == "max" else full.mean(1))
    s = torch.stack(s)[:, :, None]
    c = conv(module.f_c, torch.stack([b[j] @ a[j].T for j in range(len(a))])).transpose(1, 2)
    out = conv(module.f_ac, a + a * c)
    return (fine + conv(module.f_bs, out + out * s)).transpose(1, 2)


def maps(regions, pixels, channels=12):
    return [torch.randn(regions, pixels, channels, requires_grad=True) for _ in range(2)]


@pytest.mark.parametrize("pooling", ["max", "mean"])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("pixels", [1, 9])
def test_values_gradients_and_statistics_equal_the_equations(
    pooling, training, pixels, monkeypatch
):
    monkeypatch.setitem(hgm._CHUNK_VALUES, "cpu", 100)  # Several chunks.
    torch.manual_seed(1)
    fast = HierarchyGuidedModule(12, pooling=pooling).train(training)
    for name, tensor in fast.state_dict().items():
        if ".1." in name and tensor.is_floating_point():
            tensor.uniform_(0.1, 0.4) if "mean" in name else tensor.uniform_(0.5, 1.5)
    plain, counts, inputs = copy.deepcopy(fast), [7, 0, 1, 4], maps(12, pixels)
    ours, theirs = fast(*inputs, counts), plain_hgm(plain, *inputs, counts)
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert_close(fast.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-4)

    direction = torch.randn_like(ours)
    found = torch.autograd.grad(ours, [*inputs, *fast.parameters()], direction)
    wanted = torch.autograd.grad(theirs, [*inputs, *plain.parameters()], direction)
    assert_close(found, wanted, atol=2e-3, rtol=2e-3)
    with torch.no_grad():
        assert_close(fast(*inputs, counts), theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("build", [HierarchyGuidedModule, AttentionFusion])
def test_regions_meet_within_their_image_only(build):
    torch.manual_seed(3)
    module, (coarse, fine) = build(12).eval(), maps(9, 4)
    alone = module(coarse[:2], fine[:2], [2])
    assert_close(module(coarse, fine, [2, 7])[:2], alone)
    assert not torch.allclose(module(coarse, fine, [9])[:2], alone)


@pytest.mark.parametrize("norm", ["BN", "SyncBN", "GN"])
@pytest.mark.parametrize("regions", [0, 1])
@pytest.mark.parametrize("pixels", [1, 4])
def test_trains_on_no_region_and_on_one(norm, regions, pixels):
    module = HierarchyGuidedModule(32, norm=norm)
    module(*maps(regions, pixels, 32), [regions]).sum().backward()
    assert all(p.grad.isfinite().all() for p in module.parameters())
    assert all(x.isfinite().all() for x in module.buffers())


def test_products_stay_finite_under_float16():
    torch.manual_seed(0)
    module, (coarse, fine) = HierarchyGuidedModule(12).eval(), maps(8, 9)
    with torch.autocast("cpu", torch.float16):
        out = module(200 * coarse, 200 * fine, [8])
    assert 65504 < out.max() < torch.inf
