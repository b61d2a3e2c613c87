"""Words in an SQLite file, in a table with the columns id, image and text."""

import sqlite3

from ppdata import BadSample, ConfigPath, Source, options, register_dataset


@register_dataset
@options
class SqliteWords(Source):
    path: ConfigPath
    table: str = "words"

    def __post_init__(self):
        self.ids = [row[0] for row in self.opened.execute(f"SELECT id FROM {self.table} ORDER BY id")]

    def open(self):  # called once in each process and thread
        return sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)

    def __len__(self):
        return len(self.ids)

    def read(self, index, context):
        query = f"SELECT image, text FROM {self.table} WHERE id = ?"
        image, text = self.opened.execute(query, [self.ids[index]]).fetchone()
        if not text:
            raise BadSample("no text", fix="Fill it in, or delete the row.")
        return {"image": image, "label": text}

    def locate(self, index):  # optional: what messages show
        return f"{self.path}:{self.ids[index]}"
