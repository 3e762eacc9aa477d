"""What a trained network made of one question: its categories and its answer."""

from dataclasses import dataclass

import torch

from hier_sgg.reasoning.models import Reasoner
from hier_sgg.reasoning.questions import ANSWERS, Questions
from hier_sgg.reasoning.training import predict


@dataclass(frozen=True)
class Category:
    members: list[str]
    """Names of rows. With soft categories, a row is listed under its likeliest."""
    all_have: list[str]
    none_has: list[str]
    label: str | None
    """The class, for SCHRN."""


@dataclass(frozen=True)
class Explanation:
    question: str
    answer: str
    truth: str
    categories: list[Category]
    """The largest first, without the empty ones. The plain RN has none."""


@torch.no_grad()
def explain(model: Reasoner, questions: Questions) -> Explanation:
    """Explain the first of `questions`."""
    table, first = model.table, questions[:1]
    members, asked = first.members[0], first.asked[0]
    categories = []
    if (assignment := model.categorize(first)) is not None:
        chosen = assignment[0].argmax(1).numpy()
        shown = asked if model.focus else range(len(table.attributes))
        for index in sorted(set(chosen)):
            rows = members[chosen == index]
            values = table.values[rows]
            category = Category(
                members=[table.names[row] for row in rows],
                all_have=[table.attributes[i] for i in shown if values[:, i].all()],
                none_has=[table.attributes[i] for i in shown if not values[:, i].any()],
                label=model.labels[index] if model.labels else None,
            )
            categories.append(category)
    a, b, c = (table.attributes[i] for i in asked)
    return Explanation(
        f"Among {len(members)} rows, are those with {a!r} more likely to have {c!r} "
        f"than those with {b!r}?",
        ANSWERS[predict(model, first)[0]],
        ANSWERS[first.answers[0]],
        sorted(categories, key=lambda category: -len(category.members)),
    )
