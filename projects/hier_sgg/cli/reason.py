"""`hier-sgg reason`: train a (Hierarchical) Relation Network on questions about a table."""

import argparse
import json
import logging
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from hier_sgg.errors import InputError
from hier_sgg.reasoning.questions import make_questions
from hier_sgg.reasoning.recipe import MAX_ELEMENTS, MODEL_NAMES, TASK_EPOCHS, Recipe
from hier_sgg.reasoning.table import Table, generate_table, read_table

if TYPE_CHECKING:
    from hier_sgg.reasoning.explain import Explanation

logger = logging.getLogger(__name__)

LIMITS = {
    "epochs": (1, 100_000),
    "seed": (0, 2**32 - 1),
    "categories": (1, MAX_ELEMENTS),
    "set_size": (2, MAX_ELEMENTS),
    "questions": (6, 200_000),
    "margin": (0, 0.99),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", nargs="?", type=Path, metavar="TABLE", help="a CSV file (default: generate one)")
    add("--model", type=str.lower, choices=MODEL_NAMES, default="task", help="default: %(default)s")
    add("--epochs", type=int, metavar="N", help=f"default: {Recipe.epochs}; task: {TASK_EPOCHS}")
    add("--seed", type=int, default=0, metavar="S", help="for questions and weights (default: 0)")
    add("--categories", type=int, metavar="M", help="for uchrn, fdhrn and task (default: 8)")
    add("--focus", action="store_true", help="show the network only the attributes asked about")
    add("--anneal", action="store_true", help="raise the learning rate tenfold, then lower it to 0")
    add("--class-column", metavar="NAME", help="default: one called class, type or the like")
    add("--set-size", type=int, metavar="N", help="default: 25 rows, or half of a small table")
    add("--questions", type=int, default=19_000, metavar="N", help="half test (default: 19000)")
    add("--margin", type=float, default=0.25, help="of 'about equal' (default: 0.25)")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    recipe = _recipe(args)
    table = read_table(args.table, args.class_column) if args.table else generate_table()
    source = args.table or "the generated table"
    logger.info("%s: %d rows, %d attributes", source, *table.values.shape)
    set_size = args.set_size or min(25, (len(table.names) + 1) // 2)
    try:
        if args.questions * _bytes_a_question(table, recipe, set_size) > 2**31:
            raise InputError("the questions would fill gigabytes: lower --questions or --set-size")
        training, test = make_questions(table, args.questions, set_size, args.margin, args.seed)

        from hier_sgg.reasoning.explain import explain
        from hier_sgg.reasoning.training import accuracy, train

        for epoch in train(table, training, recipe):
            logger.info(
                "epoch %d/%d  loss %.3f  %.1f s",
                *(epoch.number, recipe.epochs, epoch.loss, epoch.seconds),
            )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    score, example = accuracy(epoch.model, test), explain(epoch.model, test)
    if args.json:
        result = {
            "model": recipe.model,
            "accuracy": score,
            "train_seconds": epoch.seconds,
            "train_cpu_seconds": epoch.cpu_seconds,
            "epochs": recipe.epochs,
            "seed": recipe.seed,
            "rows": len(table.names),
            "attributes": table.attributes,
            "set_size": set_size,
            "train_questions": len(training),
            "test_questions": len(test),
            "example": asdict(example),
        }
        print(json.dumps(result))
    else:
        _print_example(example)
        print(
            f"\n{recipe.model}: {score:.1f}% of {len(test):,} test questions, "
            f"after {epoch.seconds:.1f} s of training"
        )
    return 0


def _recipe(args: argparse.Namespace) -> Recipe:
    for name, (low, high) in LIMITS.items():
        if (value := getattr(args, name)) is not None and not low <= value <= high:
            raise InputError(
                f"--{name.replace('_', '-')} must be from {low} to {high}: got {value}"
            )
    if args.categories and args.model not in ("uchrn", "fdhrn", "task"):
        raise InputError(f"--categories is for uchrn, fdhrn and task, not for {args.model}")
    if args.focus and args.model == "question":
        raise InputError("--focus puts the question through the rows, which this model never sees")
    if args.class_column and not args.table:
        raise InputError("--class-column needs a TABLE")
    epochs = args.epochs or (TASK_EPOCHS if args.model == "task" else Recipe.epochs)
    categories = args.categories or Recipe.categories
    return Recipe(args.model, epochs, categories, args.focus, args.anneal, args.seed)


def _bytes_a_question(table: Table, recipe: Recipe, set_size: int) -> int:
    """Training keeps each question's rows as bools, or its concepts as float32."""
    categories = len(table.class_names) if recipe.model == "schrn" else recipe.categories
    return max(set_size, 4 * categories) * len(table.attributes)


def _print_example(example: "Explanation") -> None:
    print(f"{example.question}\nIt answers {example.answer!r}; the truth is {example.truth!r}.")
    if example.categories:
        print("\nIts categories for this question:")
    for category in example.categories:
        # What the members lack makes a long list, unless only three attributes are looked at.
        lacks = category.none_has if len(category.all_have + category.none_has) <= 3 else []
        traits = ", ".join([*category.all_have, *(f"not {name}" for name in lacks)])
        label = f"class {category.label}: " if category.label else ""
        print(f"{len(category.members):4}  {label}{traits or 'no attribute in common'}")
        print(textwrap.indent(textwrap.fill(", ".join(category.members), 90), " " * 8))
