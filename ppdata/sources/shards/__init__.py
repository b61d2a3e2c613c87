"""Shards, which are large files with many samples each. They may be on a local disk or at a URL.

Shards are fetched and shuffled in *pieces*. A piece is a run of neighboring samples, of about 4 MB at most.

    source.py       gives records from pieces, whatever the format is
    finding.py      from `data_dir` to the list of shards
    recognizing.py  whether the source of a command is a set of shards
    pieces.py       how shards are cut into pieces
    rows.py         the table that says where each sample's bytes are
    cache.py        the folder in which a machine keeps the pieces that it has fetched
    background.py   the threads that fetch pieces before they are needed
    tar.py          WebDataset's tar files; tar_index.py is our index of them, and tar_scan.py does without it
    parquet.py      Hugging Face's Parquet files; parquet_columns.py finds their images and texts
"""
