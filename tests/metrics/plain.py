"""The protocols as plain loops over one triplet at a time: the reference for the fast code."""

import math
from collections import Counter, defaultdict, namedtuple
from statistics import fmean

Triplet = namedtuple("Triplet", "s o p labels boxes probability score")


def iou(a, b):
    def area(x1, y1, x2, y2):
        return max(x2 - x1, 0) * max(y2 - y1, 0)

    shared = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
    return shared / (area(*a) + area(*b) - shared)


def overlap(a, b, enclosing=False):
    def around(s, o):
        return min(s[0], o[0]), min(s[1], o[1]), max(s[2], o[2]), max(s[3], o[3])

    if enclosing:
        return iou(around(*a.boxes), around(*b.boxes))
    return min(iou(a.boxes[0], b.boxes[0]), iou(a.boxes[1], b.boxes[1]))


def triplets(graph, object_scores=True):
    boxes, labels = graph.boxes.tolist(), graph.labels.tolist()
    rows = zip(graph.pairs.tolist(), graph.predicates.tolist(), graph.predicate_scores, strict=True)
    return [
        Triplet(s, o, p, (labels[s], labels[o]), (boxes[s], boxes[o]), probability,
                graph.scores[s] * graph.scores[o] * probability if object_scores else probability)
        for (s, o), p, probability in rows
    ]  # fmt: skip


def rank(graph, per_pair, nms=None, object_scores=True, pairs=None, pool=10_000):
    offers, offered = [], Counter()
    for t in sorted(triplets(graph, object_scores), key=lambda t: (-t.probability, t.p)):
        offered[t.s, t.o] += 1
        if offered[t.s, t.o] <= (per_pair or math.inf) and (pairs is None or (t.s, t.o) in pairs):
            offers.append(t)
    offers.sort(key=lambda t: (-t.score, t.s, t.o, t.p))
    if nms is None:
        return offers
    kept = []
    for t in offers[:pool]:
        if not any((k.labels, k.p) == (t.labels, t.p) and overlap(k, t) > nms for k in kept):
            kept.append(t)
    return kept


def true_rows(graph, rule):
    key = {"all": id, "distinct": lambda t: t[:3], "last": lambda t: t[:2]}[rule]
    return list({key(t): t for t in triplets(graph)}.values())


def hits(rows, listed, protocol, *, enclosing=False, classes=True, level=lambda p: p):
    """For each row, whether it is hit."""
    hit = [False] * len(rows)
    for t in listed:
        close = {}
        for i, row in enumerate(rows):
            if level(row.p) == level(t.p) and (row.labels == t.labels or not classes):
                value = overlap(row, t, enclosing or protocol.boxes == "enclosing")
                if value > protocol.iou or (value == protocol.iou and not protocol.strict_iou):
                    close[i] = value
        if protocol.one_to_one:
            free = [i for i in close if not hit[i]]
            close = [max(free, key=close.get)] if free else []
        for i in close:
            hit[i] = True
    return hit


def average(images, pooled):
    """`images` holds a list of hits for each image."""
    images = [hit for hit in images if hit]
    if not images:
        return math.nan
    return 100 * (
        sum(map(sum, images)) / sum(map(len, images)) if pooled else fmean(map(fmean, images))
    )


def weighted_precision(rows, lists, protocol, enclosing):
    total = 0.0
    for p in {row.p for image in rows for row in image}:
        found = [(t, i) for i, listed in enumerate(lists) for t in listed[:100] if t.p == p]
        claimed, curve = set(), []
        for n, (t, i) in enumerate(sorted(found, key=lambda item: -item[0].score), 1):
            same = [j for j, row in enumerate(rows[i]) if (row.p, row.labels) == (p, t.labels)]
            best = max(same, key=lambda j: overlap(rows[i][j], t, enclosing), default=None)
            if same and overlap(rows[i][best], t, enclosing) > protocol.iou:
                claimed.add((i, best))
            curve.append((len(claimed), len(claimed) / n))
        # The weight, a predicate's number of rows, cancels the step of its recall.
        for level in range(1, len(claimed) + 1):
            total += max(precision for recalled, precision in curve if recalled >= level)
    return 100 * total / sum(map(len, rows))


def figures(truths, graphs, protocol, task, seen, parent_of):
    """All figures but the thirds. `seen` holds the (class pair, predicate)s of training."""
    if protocol.skip_empty:
        truths, graphs = zip(
            *(x for x in zip(truths, graphs, strict=True) if len(x[1].pairs)), strict=True
        )
    rows = [true_rows(truth, protocol.ground_truth) for truth in truths]
    k_pair, pooled = protocol.predicates_per_pair, protocol.pooled
    out = defaultdict(dict)

    def lists(per_pair, annotated=False):
        return [
            rank(
                graph,
                per_pair,
                protocol.nms if task == "sgdet" else None,
                task == "sgdet" or protocol.sgcls_object_scores,
                {(row.s, row.o) for row in image} if annotated else None,
            )
            for graph, image in zip(graphs, rows, strict=True)
        ]

    def report(name, ranked, pooled=pooled, zero_shot=None, mean=None, **rule):
        for k in protocol.top_k:
            marks = [
                list(zip(image, hits(image, listed[:k], protocol, **rule), strict=True))
                for image, listed in zip(rows, ranked, strict=True)
            ]
            out[name][k] = average([[h for _, h in m] for m in marks], pooled)
            if zero_shot:
                new = [[h for row, h in m if (row.labels, row.p) not in seen] for m in marks]
                out[zero_shot][k] = average(new, pooled)
            if mean:
                each = [
                    average([[h for row, h in m if row.p == p] for m in marks], pooled)
                    for p in range(len(parent_of))
                ]
                present = [value for value in each if not math.isnan(value)]
                out[mean][k] = sum(present) / len(present if protocol.skip_absent else each)

    main, ranked, extra = "R", lists(k_pair), {}
    if protocol.name == "vg150":
        report("R", ranked, zero_shot="zR", mean="mR")
        report("ng-R", lists(None), zero_shot="ng-zR", mean="ng-mR")
        if task != "sgdet":
            report("A", lists(k_pair, annotated=True), pooled=True)
        for k, r in out["R"].items():
            out["F"][k] = r and 2 * r * out["mR"][k] / (r + out["mR"][k])
    elif protocol.name == "fnet":
        main = "SGGen"
        report("SGGen", ranked)
        report("PhrDet", ranked, enclosing=True)
        report("PredDet", ranked, classes=False)
    elif protocol.name == "vrd":
        names = ["PredDet"] if task == "predcls" else ["RelDet", "PhrDet"]
        main, ranked = f"{names[0]}-k1", lists(1, task == "predcls")
        for name in names:
            for k in (1, k_pair):
                label, listed = f"{name}-k{k}", lists(k, task == "predcls")
                report(label, listed, zero_shot=f"z{label}", enclosing=name == "PhrDet")
    else:
        report("R", ranked)
        extra["wmAP_rel"] = weighted_precision(
            rows, ranked, protocol, protocol.boxes == "enclosing"
        )
        extra["wmAP_phr"] = weighted_precision(rows, ranked, protocol, True)
        extra["score_wtd"] = 0.2 * out["R"][50] + 0.4 * sum(extra.values())

    report(f"parent-{main}", ranked, level=parent_of.__getitem__)
    loose = protocol.with_rules(one_to_one=False)
    for k in protocol.top_k:
        wrong = []
        for image, listed in zip(rows, ranked, strict=True):
            levels = (lambda p: p, parent_of.__getitem__, lambda p: 0)
            marks = zip(*(hits(image, listed[:k], loose, level=f) for f in levels), strict=True)
            wrong.append([parent for fine, parent, pair in marks if pair and not fine])
        out["within-parent"][k] = average(wrong, pooled=True)
    return {f"{name}@{k}": value for name, row in out.items() for k, value in row.items()} | extra
