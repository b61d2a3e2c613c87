import sys

from ppdata.cli import main

sys.exit(main())
