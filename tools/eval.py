"""`ppdata eval`, from a checkout: python tools/eval.py -c configs/rec_ctc.yml"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from ppdata.commands import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
