import numpy as np
import pytest
import torch
from torch import nn

from hier_sgg.reasoning import (
    Conceptualizer,
    EmbeddingConceptualizer,
    GivenCategorizer,
    KMeansCategorizer,
    RelationNetwork,
    SoftCategorizer,
    relation_network,
)

D, M, H = 6, 4, 8
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]
KINDS = ["rn", "given", "kmeans", "soft", "embedding"]


class Pipeline(nn.Module):
    def __init__(self, kind):
        super().__init__()
        torch.manual_seed(0)
        self.kind = kind
        self.categorizer = {
            "rn": None,
            "given": GivenCategorizer(M),
            "kmeans": KMeansCategorizer(M),
        }
        self.categorizer = self.categorizer.get(kind, SoftCategorizer(D, M))
        self.conceptualizer = (
            EmbeddingConceptualizer(D, M, True) if kind == "embedding" else Conceptualizer(True)
        )
        self.network = RelationNetwork(D, H)

    def forward(self, objects, mask):
        if self.kind == "rn":
            return self.network(objects, mask)
        known = (objects[..., :3] > 0).sum(-1)
        assignment = self.categorizer(known if self.kind == "given" else objects, mask)
        return self.network(self.conceptualizer(objects, assignment), assignment.any(1))


def padded(sizes, length, seed=0):
    """Sets whose objects are scattered among NaN."""
    torch.manual_seed(seed)
    mask = torch.zeros(len(sizes), length, dtype=torch.bool)
    for row, size in zip(mask, sizes, strict=True):
        row[torch.randperm(length)[:size]] = True
    return torch.randn(len(sizes), length, D).masked_fill(~mask[..., None], torch.nan), mask


def plain_sums(network, elements, condition):
    """The paper's form: every pair is concatenated with the question and goes through g."""
    first, second = network.element.weight.chunk(2)
    weight = torch.cat([first, second, network.condition.weight], 1)
    bias = sum(network.element.bias.chunk(2))

    def g(a, b):
        values = (weight @ torch.cat([a, b, condition]) + bias).relu()
        for layer in network.pair_layers:
            values = layer(values).relu()
        return values

    return [sum(g(a, b) for b in elements) for a in elements]


@pytest.mark.parametrize("block", [1, 20 * H, 60 * H, 2**18])
@pytest.mark.parametrize("sizes", [[7, 7], [5, 0, 7, 1, 5, 5]])
@pytest.mark.parametrize("layers", [1, 3])
def test_relation_network_equals_the_plain_form(monkeypatch, block, sizes, layers):
    monkeypatch.setattr(relation_network, "_CPU_BLOCK", block)
    objects, mask = padded(sizes, 7)
    network, condition = RelationNetwork(D, H, layers, 3), torch.randn(len(sizes), 3)
    rows = [
        row
        for elements, present, question in zip(objects, mask, condition, strict=True)
        for row in plain_sums(network, elements[present], question)
    ]
    expected = torch.zeros(*mask.shape, H).index_put((mask,), torch.stack(rows))
    sums = network(objects, mask, condition)
    torch.testing.assert_close(sums.per_element, expected)
    torch.testing.assert_close(sums.total, expected.sum(1))
    gradients = [
        torch.autograd.grad(result.square().mean(), list(network.parameters()))
        for result in (sums.per_element, expected)
    ]
    torch.testing.assert_close(*gradients)


def test_no_pair_with_padding_is_computed():
    network, pairs = RelationNetwork(D, H), []
    network.pair_layers[0].register_forward_hook(lambda _, x, y: pairs.append(len(y)))
    network(*padded([3, 0, 20, 3], 30))
    assert sum(pairs) == 9 + 400 + 9


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_set_does_not_depend_on_its_batch(kind, device):
    model = Pipeline(kind).to(device)
    objects, mask = (x.to(device) for x in padded([9, 0, 2, 12, 9], 12))
    together = model(objects, mask).total
    for elements, present, total in zip(objects, mask, together, strict=True):
        torch.testing.assert_close(model(elements[present][None], None).total[0], total)
    assert together[1].eq(0).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    ("sizes", "length"), [([], 0), ([], 3), ([0], 0), ([0, 0], 3), ([5, 0], 5)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_empty_sets_give_finite_results_and_every_gradient(kind, sizes, length, autocast, device):
    model = Pipeline(kind).to(device)
    objects, mask = (x.to(device) for x in padded(sizes, length))
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        total = model(objects.bfloat16() if autocast else objects, mask).total
    assert (total.shape, total.dtype) == ((len(sizes), H), torch.float32)
    assert total.isfinite().all()
    total.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_kmeans_ends_where_scikit_learn_does_from_the_same_start():
    from sklearn.cluster import KMeans

    objects, mask = padded([40, 25, 33], 40)
    found = KMeansCategorizer(M, iterations=100)(objects, mask)
    for elements, present, assignment in zip(objects, mask, found, strict=True):
        points = elements[present].double().numpy()
        start = [points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]]
        while len(start) < M:
            start.append(max(points, key=lambda p: min(np.linalg.norm(p - c) for c in start)))
        labels = KMeans(M, init=np.array(start), tol=0).fit_predict(points)
        assert assignment[present].argmax(1).tolist() == labels.tolist()


def test_kmeans_breaks_ties_alike_in_any_batch():
    objects, mask = padded(range(40), 40)
    objects = torch.where(mask[..., None], (objects > 0) * 0.3, objects)
    kmeans = KMeansCategorizer(5)
    for elements, present, assignment in zip(objects, mask, kmeans(objects, mask), strict=True):
        assert torch.equal(kmeans(elements[present][None])[0], assignment[present])


def test_kmeans_leaves_spare_categories_empty():
    objects = torch.tensor([[[0.1, 0.7], [0.9, 0.2], [0.1, 0.7]]])
    assert KMeansCategorizer(4)(objects).sum(1).tolist() == [[2, 1, 0, 0]]


def test_concepts_are_sums_means_or_scaled_embeddings():
    objects = torch.tensor([[[1.0, 2], [3, 4], [5, 6], [torch.nan, 9]]])
    mask = torch.tensor([[True, True, True, False]])
    assignment = GivenCategorizer(3)(torch.tensor([[0, 2, 0, 1]]), mask)
    assert Conceptualizer()(objects, assignment).tolist() == [[[6, 8], [0, 0], [3, 4]]]
    assert Conceptualizer(mean=True)(objects, assignment).tolist() == [[[3, 4], [0, 0], [3, 4]]]
    learned = EmbeddingConceptualizer(2, 3)
    expected = learned.embeddings * torch.tensor([[2], [0], [1]])
    torch.testing.assert_close(learned(objects, assignment)[0], expected)
