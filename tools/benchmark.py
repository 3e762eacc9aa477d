"""Time each of the project's interfaces, and print Markdown tables. See docs/speed.md."""

import sys

from benchmarks.runner import main

from hier_sgg.errors import exit_on_bad_input

if __name__ == "__main__":
    with exit_on_bad_input():
        sys.exit(main())
