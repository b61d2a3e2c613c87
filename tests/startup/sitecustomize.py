"""Python runs this file at the start of each process that a test starts. See worker_deaths.py."""

import worker_deaths

worker_deaths.watch_when_imported()
