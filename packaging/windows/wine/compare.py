"""`compare.py ONE OTHER`: fail unless two folders of results have the same areas."""

import sys
from pathlib import Path

from tests.helpers import areas

one, other = (areas(Path(folder)) for folder in sys.argv[1:])
print(one, other, sep="\n")
assert one
assert one == other
