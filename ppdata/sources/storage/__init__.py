"""Getting bytes from files, zips, LMDBs and URLs."""
