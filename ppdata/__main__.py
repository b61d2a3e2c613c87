import sys

from ppdata.commands import main

sys.exit(main())
