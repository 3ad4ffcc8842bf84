"""Write a simulated eye's four visits into the folder that is named."""

import sys
from pathlib import Path

from fundus_viewer.simulation.folders import write_series

write_series(Path(sys.argv[1]), visits=4)
