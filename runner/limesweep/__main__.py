import os
import sys

# `python -m` puts the working folder first, where a user's random.py or pathlib.py would hide Python's own.
if sys.path[0] == os.getcwd():  # noqa: PTH109
    sys.path.append(sys.path.pop(0))

from limesweep.cli import main

main()
