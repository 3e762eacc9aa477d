"""How often a predicate's vector alone gives its kind of relation, language by language.

The lists in benchmark_senses.json are model-labelled. The English one holds verbs that the keyword
rule lacks. A predicate that is itself an example is left out.
"""

import json
from pathlib import Path

from hier_sgg.errors import exit_on_bad_input
from hier_sgg.hierarchy.embedding import example_senses, senses_by_encoder
from hier_sgg.hierarchy.lexicon import SENSES, are_opposite
from hier_sgg.words import DEFAULT_ENCODER, MULTILINGUAL_ENCODER


def main() -> None:
    print("| Language | Predicates | Right kind | Its opposite |\n|---|--:|--:|--:|")
    for language, kinds in json.loads(Path(__file__).with_suffix(".json").read_bytes()).items():
        truth = {name: SENSES[kind] for kind, names in kinds.items() for name in names.split(", ")}
        is_english = language == "English"
        names = sorted(truth.keys() - example_senses(is_english).keys())
        encoder = DEFAULT_ENCODER if is_english else MULTILINGUAL_ENCODER
        guesses = senses_by_encoder(names, encoder, is_english)
        pairs = [(truth[name], guesses[name]) for name in names]
        right = sum(true.kind == guess.kind for true, guess in pairs)
        opposite = sum(are_opposite(true, guess) for true, guess in pairs)
        print(f"| {language} | {len(names)} | {right / len(names):.0%} | {opposite} |")


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
