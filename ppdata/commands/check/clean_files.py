"""`check --write-clean`: copies of the label files, without the lines that would be lost or altered."""

from collections import defaultdict
from pathlib import Path

from ppdata.base.atomic_files import replacing_together
from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import check_targets
from ppdata.commands.check.checking import CheckResult
from ppdata.sources.image_list import ImageList


def write_clean_files(result: CheckResult, first_target: Path, force: bool) -> None:
    """If the first label file goes to `clean.txt`, then a second one named `val.txt` goes to `clean.2.val.txt`."""
    files = _label_files_of(result)
    if not files:
        raise ConfigError(
            "--write-clean: this config reads no label file. To make one from an LMDB, use `ppdata convert`."
        )
    targets = [first_target]
    for number, file in enumerate(files[1:], start=2):
        targets.append(first_target.with_name(f"{first_target.stem}.{number}.{Path(file.name).name}"))
    check_targets(targets, force, inputs=[file.name for file in files])
    bad_indices_by_file = _bad_indices_by_file(result)
    with replacing_together(targets) as drafts:
        for draft, target, file in zip(drafts, targets, files, strict=True):
            bad_indices = bad_indices_by_file[file.name]
            file.write_copy(draft, (index for index in range(len(file)) if index not in bad_indices), target)
    for target, file in zip(targets, files, strict=True):
        bad_indices = bad_indices_by_file[file.name]
        paths = "are unchanged" if file.copy_keeps_paths else "start at its folder"
        DEFAULT_LOGGER.info(f"Wrote {target}: {file.name} without {len(bad_indices)} lines. Image paths {paths}.")


def _label_files_of(result: CheckResult) -> list[ImageList]:
    """Each label file once, even if several modes read it."""
    files_by_name = {}
    for dataset in result.datasets:
        for source in dataset.sources:
            file = source.whole
            if isinstance(file, ImageList):
                files_by_name[file.name] = file
    return list(files_by_name.values())


def _bad_indices_by_file(result: CheckResult) -> defaultdict[str, set[int]]:
    bad_indices = defaultdict(set)
    for problem in result.serious_problems:
        source, index = problem.dataset.records.source_of(problem.sample_index)
        bad_indices[source.name].add(source.index_in_whole(index))
    return bad_indices
