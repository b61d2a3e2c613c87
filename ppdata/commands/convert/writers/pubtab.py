"""Writing tables in PubTabNet's layout. Their labels come as OTSL, so the cells have no boxes."""

from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.commands.convert.writers.folder import FolderWriter
from ppdata.commands.convert.writers.json_lines import LABEL_FILE, json_line
from ppdata.commands.convert.writers.label_file import LabelFileWriter
from ppdata.commands.convert.writers.lines import LinesWriter
from ppdata.sources.vl.html_tables import write_tokens
from ppdata.sources.vl.otsl import read_otsl


class PubTabLines(LinesWriter):
    """What a folder and a single file have in common."""

    def line_of(self, path: str, image: LabeledImage) -> str:
        return json_line({"filename": path, "html": write_tokens(read_otsl(image.label))})


class PubTabFolderWriter(PubTabLines, FolderWriter):
    label_file = LABEL_FILE


class PubTabFileWriter(PubTabLines, LabelFileWriter):
    pass


WRITER = PubTabFolderWriter
FILE_WRITER = PubTabFileWriter
