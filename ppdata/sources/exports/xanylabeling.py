"""X-AnyLabeling's files. They extend LabelMe's, so one reader takes both, whichever of the two the user names."""

from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.labelme import entries, tool_that_wrote


def _recognizes(given: Input) -> bool:
    return tool_that_wrote(given) == "x-anylabeling"


FORMAT = Format("x-anylabeling", "X-AnyLabeling", _recognizes, entries)
