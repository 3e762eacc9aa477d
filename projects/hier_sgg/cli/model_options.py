"""The options that choose a model and its words, for the commands that run one."""

import argparse


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--weights", metavar="W", help="default, fast, boxes, a .safetensors model or its run")
    forms = "a list with commas, a file with one a line, or vrd, vg150 or psg"
    for kind in "objects", "predicates":
        add(f"--{kind}", metavar="WORDS", help=f"the {kind} to answer in: {forms}")
