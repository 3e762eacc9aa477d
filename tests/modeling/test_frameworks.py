"""Each framework's vectorised message passing against its equations as plain loops."""

import math
from itertools import product

import pytest
import torch
from tests.helpers import plain_iou, random_boxes
from torch import cat, relu, sigmoid, stack
from torch.testing import assert_close

from hier_sgg.modeling import Outputs, PairGraph
from hier_sgg.modeling.frameworks import fnet
from hier_sgg.modeling.frameworks import subgraphs as clustering
from hier_sgg.modeling.frameworks.fnet import RelationInference, SpatialMessagePassing
from hier_sgg.modeling.frameworks.graph_rcnn import GraphRCNNBranch
from hier_sgg.modeling.frameworks.isgg import IterativeMessagePassing
from hier_sgg.modeling.frameworks.msdn import GatedMessagePassing
from hier_sgg.modeling.frameworks.object_attention import (
    DuplicateRemoval,
    ObjectAttention,
    _best_samples,
)
from hier_sgg.modeling.frameworks.repn import pair_nms
from hier_sgg.modeling.frameworks.sequences import LSTMContext, Sequences
from hier_sgg.modeling.objects import Objects
from hier_sgg.modeling.pair_graph import Regions

D, L, COUNTS = 16, 4, (5, 0, 1, 4)
IMAGE_OF = [image for image, count in enumerate(COUNTS) for _ in range(count)]
N = len(IMAGE_OF)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def make_graph(with_subgraphs=False):
    """Four images, with a random two thirds of their pairs."""
    objects, regions = [], []
    for seed, count in enumerate(COUNTS):
        boxes, scores = random_boxes(count, seed), torch.rand(count)
        pairs = ((torch.rand(count, count) < 0.66) & ~torch.eye(count, dtype=torch.bool)).nonzero()
        objects.append(Objects((100, 120), boxes, scores))
        if with_subgraphs:
            regions.append(clustering.subgraphs(boxes, scores, pairs, 0.5))
        else:
            regions.append(Regions.around(boxes, pairs))
    return PairGraph(objects, regions)


def mean(vectors, size=D):
    return stack(vectors).mean(0) if vectors else torch.zeros(size)


def union(a, b):
    return [min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("block", [3, 256])
def test_subgraphs(seed, block, monkeypatch):
    monkeypatch.setitem(clustering._BLOCK, "cpu", block)
    boxes, scores = random_boxes(14, seed).round(), torch.rand(14)
    pairs = list(product(range(14), repeat=2))
    founders, of_pair = [], {}
    for i, j in sorted(pairs, key=lambda pair: -scores[pair[0]] * scores[pair[1]]):
        box = union(boxes[i], boxes[j])
        met = [k for k, founder in enumerate(founders) if plain_iou(founder, box) >= 0.5]
        founders += [] if met else [box]
        of_pair[i, j] = met[0] if met else len(founders) - 1
    members = torch.zeros(len(founders), 14, dtype=torch.bool)
    for (i, j), k in of_pair.items():
        members[k, i] = members[k, j] = True

    found = clustering.subgraphs(boxes, scores, torch.tensor(pairs), 0.5)
    assert_close(found.boxes, torch.tensor(founders))
    assert found.of_pair.tolist() == [of_pair[pair] for pair in pairs]
    assert torch.equal(found.members, members)


def test_an_iou_of_exactly_the_threshold_joins_and_empty_boxes_stand_alone():
    boxes = torch.tensor([[0.0, 0, 4, 4], [0, 0, 4, 2], [9, 9, 9, 9], [9, 9, 9, 9]])
    assert clustering.cluster_boxes(boxes, 0.5)[1].tolist() == [0, 0, 1, 2]


def test_both_directions_of_a_pair_share_its_enclosing_box():
    graph = make_graph()
    boxes = cat([image.boxes for image in graph.regions])
    wanted = [union(graph.boxes[i], graph.boxes[j]) for i, j in graph.pairs]
    assert_close(boxes[graph.region_of_pair], torch.tensor(wanted))
    assert len(boxes) == len({frozenset(pair) for pair in graph.pairs.tolist()})


def test_spatial_message_passing():
    graph, smp = make_graph(with_subgraphs=True), SpatialMessagePassing(D)
    members = torch.block_diag(*(image.members for image in graph.regions))
    o, r = torch.randn(N, D), torch.randn(len(members), L, D)
    new_o, new_r = smp(o, r, graph)
    for i in range(N):
        pixels = [r[k, p] for k, p in product(range(len(r)), range(L)) if members[k, i]]
        logits = [smp.object_query(relu(o[i])) @ smp.region_key(relu(x)) for x in pixels]
        alpha = (stack(logits) / math.sqrt(D / 2)).softmax(0)
        assert_close(new_o[i], o[i] + smp.to_object(relu(alpha @ stack(pixels))))
    for k, p in product(range(len(r)), range(L)):
        objects = [o[i] for i in range(N) if members[k, i]]
        logits = [smp.region_query(relu(r[k, p])) @ smp.object_key(relu(x)) for x in objects]
        beta = (stack(logits) / math.sqrt(D / 2)).softmax(0)
        assert_close(new_r[k, p], r[k, p] + smp.to_region(relu(beta @ stack(objects))))


@pytest.mark.parametrize("bottleneck", [True, False])
@pytest.mark.parametrize("training", [True, False])
def test_relation_inference(bottleneck, training, monkeypatch):
    monkeypatch.setitem(fnet._CHUNK_VALUES, "cpu", 1)  # One pair at a time, into a buffer of 8.
    graph, sri = make_graph(with_subgraphs=True), RelationInference(L, D, 5, bottleneck)
    o, r = torch.randn(N, D), torch.randn(sum(graph.region_counts), L, D)
    rows = torch.randperm(len(graph.pairs))[:12]
    with torch.set_grad_enabled(training):
        found = sri.train(training)(o, r, graph)(rows)
    for logits, (i, j), k in zip(found, graph.pairs[rows], graph.region_of_pair[rows], strict=True):
        t = [
            relu(sri.subject(relu(o[i])) + sri.object(relu(o[j])) + sri.region(relu(x)))
            for x in r[k]
        ]
        t = [relu(sri.bottleneck(x)) for x in t] if bottleneck else t
        assert_close(logits, sri.classifier(relu(sri.hidden(cat(t)))))


@pytest.mark.parametrize("geometry", ["sinusoid", "mlp"])
def test_object_attention(geometry):
    graph, att, x = make_graph(), ObjectAttention(D, D, geometry), torch.randn(N, D)
    found = att(x, graph)

    def weight(i, j):
        (x1, y1, x2, y2), (u1, v1, u2, v2) = graph.boxes[i], graph.boxes[j]
        w, h = x2 - x1, y2 - y1
        ratios = [abs(x1 + x2 - u1 - u2) / 2 / w, abs(y1 + y2 - v1 - v2) / 2 / h]
        gamma = stack([*ratios, w / (u2 - u1), h / (v2 - v1)]).log()
        if geometry == "sinusoid":
            angles = stack([100 * g / 1000 ** (8 * t / D) for g in gamma for t in range(D // 8)])
            g = relu(att.geometry[1](cat([angles.sin(), angles.cos()])))
        else:
            g = relu(att.geometry[2](relu(att.geometry[0](gamma))))
        return g * torch.exp(att.key(relu(x[i])) @ att.query(relu(x[j])) / math.sqrt(D))

    for i in range(N):
        others = [j for j in range(N) if j != i and IMAGE_OF[j] == IMAGE_OF[i]]
        total = sum((weight(i, j) * att.value(relu(x[j])) for j in others), torch.zeros(D))
        assert_close(
            found[i], total / (sum(weight(i, j) for j in others) + 1e-10), atol=1e-4, rtol=0
        )


def test_duplicate_removal_ranks_by_score_and_wants_the_best_sample_of_each_object():
    truth = torch.tensor([[0.0, 0, 10, 10], [20, 20, 30, 30], [0, 0, 0, 0]])
    boxes = torch.tensor([[0.0, 0, 10, 14], [20, 20, 30, 36], [0, 0, 10, 11], [50, 50, 60, 60]])
    index, labels = torch.tensor([0, 1, 0, -1]), torch.tensor([0, 1, 0, 2])
    matches = {"gt_index": index, "gt_labels": labels, "gt_boxes": truth[index]}
    objects = Objects((64, 64), boxes, torch.ones(4), are_proposals=True, **matches)
    graph, module, x = PairGraph([objects], []), DuplicateRemoval(D, "mlp"), torch.randn(4, D)
    assert _best_samples(graph)[:3].tolist() == [0, 1, 1]

    probabilities = torch.tensor(
        [[0.5, 0.1, 0.4], [0.1, 0.3, 0.6], [0.8, 0.1, 0.1], [0.1, 0.2, 0.7]]
    )
    keep, losses = module(x, probabilities.log(), graph)
    ranked = module.project(relu(x)) + module.rank(torch.tensor([1, 2, 0, 3]))
    assert_close(keep, sigmoid(module.keep(relu(module.attention(ranked, graph))))[:, 0])
    wanted = -((1 - 0.5 * keep[0]).log() + (0.3 * keep[1]).log() + (0.8 * keep[2]).log()) / 3
    assert_close(losses["loss_duplicate"], wanted)


def test_iterative_message_passing():
    pairs, imp = make_graph().pairs, IterativeMessagePassing(D, 2)
    nodes, edges = torch.randn(N, D), torch.randn(len(pairs), D)
    h = [imp.node_gru(x, torch.zeros(D)) for x in nodes]
    e = {
        (i, j): imp.edge_gru(x, torch.zeros(D))
        for (i, j), x in zip(pairs.tolist(), edges, strict=True)
    }
    for _ in range(2):
        for (i, j), x in e.items():
            message = sigmoid(imp.from_subject(cat([h[i], x]))) * h[i]
            e[i, j] = imp.edge_gru(message + sigmoid(imp.from_object(cat([h[j], x]))) * h[j], x)
        for n in range(N):
            message = torch.zeros(D)
            for (i, j), x in e.items():
                message = message + (i == n) * sigmoid(imp.from_outgoing(cat([x, h[n]]))) * x
                message = message + (j == n) * sigmoid(imp.from_incoming(cat([x, h[n]]))) * x
            h[n] = imp.node_gru(message, h[n])
    assert_close(imp(nodes, edges, pairs), (stack(h), stack(list(e.values()))))


def test_gated_message_passing():
    pairs, mps = make_graph().pairs, GatedMessagePassing(D, 3, 2)
    for parameter in mps.parameters():
        parameter.data.normal_(std=0.3)
    objects, phrases = torch.randn(N, D), torch.randn(len(pairs), D)
    (g1, g2), (g3, g4) = mps.to_object.gates, mps.to_phrase.gates

    def gate(layer, target, source):
        return source * sigmoid(layer(relu(cat([target, source])))).mean()

    def update(kind, x, message):
        return x + kind.from_message(relu(message)) + kind.from_self(relu(x))

    o, p = list(objects), dict(zip(map(tuple, pairs.tolist()), phrases, strict=True))
    for _ in range(2):
        new_o = []
        for n in range(N):
            outgoing = mean([gate(g1, o[n], x) for (i, _), x in p.items() if i == n])
            incoming = mean([gate(g2, o[n], x) for (_, j), x in p.items() if j == n])
            new_o.append(update(mps.to_object, o[n], (outgoing + incoming) / 2))
        for (i, j), x in p.items():
            p[i, j] = update(mps.to_phrase, x, (gate(g3, x, o[i]) + gate(g4, x, o[j])) / 2)
        o = new_o
    assert_close(mps(objects, phrases, pairs), (stack(o), stack(list(p.values()))))


@pytest.mark.parametrize("attention", [True, False])
def test_attentional_graph_convolution(attention):
    graph, branch = make_graph(), GraphRCNNBranch(D, D, 3, 2, attention, Outputs(4, 3))
    pairs, att = graph.pairs.tolist(), branch.attention
    objects, regions = torch.randn(N, D), torch.randn(sum(graph.region_counts), L, D)

    def neighbours(n, o, p):
        return [
            [o[m] for m in range(N) if m != n and IMAGE_OF[m] == IMAGE_OF[n]],
            [x for (i, _), x in zip(pairs, p, strict=True) if i == n],
            [x for (_, j), x in zip(pairs, p, strict=True) if j == n],
        ]

    def alphas(kind, target, sources):
        if not attention or not sources:
            return [1 / len(sources) for _ in sources]
        hidden = [relu(att.target[kind](target) + att.source[kind](x)) for x in sources]
        return cat([att.score[kind](x) for x in hidden]).softmax(0)

    def convolve(gcn, o, p, weights):
        new_o = list(o)
        for n, (kind, layer) in product(
            range(N), enumerate([gcn.from_others, *gcn.from_relations])
        ):
            for alpha, x in zip(weights[n][kind], neighbours(n, o, p)[kind], strict=True):
                new_o[n] = new_o[n] + alpha * relu(layer(x)) / 3
        sent = [relu(gcn.from_ends[0](o[i])) + relu(gcn.from_ends[1](o[j])) for i, j in pairs]
        return new_o, [x + message / 2 for x, message in zip(p, sent, strict=True)]

    o, p = list(objects), list(branch.encoder(relu(regions).mean(1))[graph.region_of_pair])
    steps = []
    for _ in range(2):
        steps.append(
            [[alphas(k, o[n], x) for k, x in enumerate(neighbours(n, o, p))] for n in range(N)]
        )
        o, p = convolve(branch.on_features, o, p, steps[-1])
    o, p = [branch.predictor.classes(x) for x in o], [branch.classifier(x) for x in p]
    for weights in steps:
        o, p = convolve(branch.by_class_and_predicate, o, p, weights)
    found = branch(objects, regions, graph)
    assert_close(found.object_logits, stack(o))
    assert_close(found.score_pairs(torch.arange(len(pairs))), stack(p))


def test_pair_nms():
    boxes = (random_boxes(3)[:, None] + torch.randn(3, 4, 4) * 1.5).flatten(0, 1)
    pairs = torch.randint(12, (120, 2))

    def overlap(a, b):
        shared = joint = 0
        for i, j in zip(a, b, strict=True):
            iou, both = (
                plain_iou(boxes[i], boxes[j]),
                (boxes[[i, j], 2:] - boxes[[i, j], :2]).prod(1).sum(),
            )
            shared, joint = shared + both * iou / (1 + iou), joint + both / (1 + iou)
        return shared / joint

    kept = []
    for row, pair in enumerate(pairs.tolist()):
        if all(overlap(pair, pairs[other].tolist()) <= 0.7 for other in kept):
            kept.append(row)
    assert 9 <= len(kept) < 60
    assert pair_nms(boxes, pairs, 0.7).nonzero()[:, 0].tolist() == kept


def test_motifs_context_reads_each_image_from_left_to_right():
    graph, context, x = make_graph(), LSTMContext(D, D, 1), torch.randn(N, D)
    found = context(x, Sequences(graph))

    def sweep(order, suffix):
        cell = torch.nn.LSTMCell(D, D)
        cell.load_state_dict(
            {k: getattr(context.lstm, f"{k}_l0{suffix}") for k in cell.state_dict()}
        )
        state = None
        return {n: (state := cell(x[n], state))[0] for n in order}

    for image in range(len(COUNTS)):
        own = [n for n in range(N) if IMAGE_OF[n] == image]
        order = sorted(own, key=lambda n: graph.boxes[n, 0] + graph.boxes[n, 2])
        ahead, back = sweep(order, ""), sweep(order[::-1], "_reverse")
        for n in own:
            assert_close(found[n], context.project(cat([ahead[n], back[n]])))
