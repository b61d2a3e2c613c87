"""What `ppdata remap` does: compare the weights with the config's model, move their rows, and write them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ppdata.base.atomic_files import replacing_together
from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import as_mapping, option_names, options, parse
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.commands.arguments import check_targets
from ppdata.commands.models.tables import OWN_HEAD, RowPlan, Table, entries_of, find_tables
from ppdata.commands.models.weights import (
    BEST,
    DICTIONARY_ENDING,
    STATE_ENDING,
    WEIGHTS_ENDING,
    Weights,
    file_beside,
    find_file,
    read_weights,
    saved_entries,
    write_weights,
)
from ppdata.datasets.dictionary_building import encoders_in
from ppdata.examples.paths import ConfigPath
from ppdata.text.dictionary import DEFAULT_ENTRIES, read_dictionary, write_dictionary

_HEADS_BY_NAME_IN_CONFIG = {"CTCHead": "CTC", "SARHead": "SAR", "NRTRHead": "NRTR", "Transformer": "NRTR"}
_KNOWN_MODELS = "It knows PaddleOCR's CTC, SAR and NRTR heads, alone or in a MultiHead, and ppdata's CompactCRNN."
_STUDENT = "Student."
_MAX_ENTRIES_SHOWN = 20


@options
class _DictionarySettings:
    character_dict_path: ConfigPath | None = None
    use_space_char: bool = False
    encoding: Encoding = DEFAULT_ENCODING

    def entries(self) -> list[str]:
        if self.character_dict_path is None:
            return list(DEFAULT_ENTRIES)
        entries = read_dictionary(self.character_dict_path, self.encoding)
        return [*entries, " "] if self.use_space_char else entries


def remap_file(
    old: Path, new: Path, old_dictionary: Path | None, config: Mapping[str, Any], force: bool, inputs: Sequence[Path]
) -> None:
    """`inputs` are further files that must not be replaced."""
    old = find_file(old, WEIGHTS_ENDING, "OLD", BEST)
    _check_name(new)
    architecture = as_mapping(config.get("Architecture"), "Architecture")
    needed_heads = _heads_in_config(architecture)
    settings = _dictionary_settings(config)
    # Our models keep a copy of their dictionary, so that no later command needs to be told.
    targets = [new, file_beside(new, DICTIONARY_ENDING)] if OWN_HEAD in needed_heads else [new]
    new_dictionary = [settings.character_dict_path] if settings.character_dict_path else []
    check_targets(targets, force, [old, *inputs, *new_dictionary])

    weights = read_weights(old)
    is_for_a_pair = "Models" in architecture
    if not is_for_a_pair:
        weights = _single_model(weights, old)
    tables = find_tables(weights)
    _check_heads(tables, needed_heads, old)
    plan = RowPlan(_old_entries(old, old_dictionary, weights, tables), settings.entries())
    with replacing_together(targets) as drafts:
        write_weights(drafts[0], plan.apply(weights, tables))
        for draft in drafts[1:]:
            has_line_break = any("\n" in entry or "\r" in entry for entry in plan.new_entries)
            write_dictionary(draft, plan.new_entries, as_json=has_line_break)

    _describe(plan, tables)
    is_one_model = any(name.startswith("head.") for name in tables)
    key = "Architecture.Models.NAME.pretrained" if is_for_a_pair and is_one_model else "Global.pretrained_model"
    print(f"Wrote {new}. To train from it, set {key} to that path.")


def _check_name(new: Path) -> None:
    if new.suffix != WEIGHTS_ENDING:
        raise ConfigError(f"{new}: the new file's name must end with {WEIGHTS_ENDING}, or no trainer finds it.")
    state = file_beside(new, STATE_ENDING)
    if state.exists():
        raise ConfigError(f"{state} is part of a checkpoint, and would not fit the new weights. Choose another name.")


def _heads_in_config(architecture: Mapping[str, Any], where: str = "Architecture") -> set[str]:
    if architecture.get("algorithm") == OWN_HEAD:
        return {OWN_HEAD}
    if "Models" in architecture:
        heads: set[str] = set()
        for name, model in as_mapping(architecture["Models"], f"{where}.Models").items():
            heads |= _heads_in_config(as_mapping(model, f"{where}.Models.{name}"), f"{where}.Models.{name}")
        return heads
    head = as_mapping(architecture.get("Head"), f"{where}.Head")
    names = [str(head.get("name") or architecture.get("algorithm") or "")]
    if names == ["MultiHead"] and isinstance(head.get("head_list"), list):
        names = [name for entry in head["head_list"] for name in as_mapping(entry, f"{where}.Head.head_list")]
    for name in names:
        if name not in _HEADS_BY_NAME_IN_CONFIG:
            problem = f"does not know the layout of {name}" if name else "needs the model, but the config names none"
            raise ConfigError(f"{where}: remap {problem}. {_KNOWN_MODELS}")
    return {_HEADS_BY_NAME_IN_CONFIG[name] for name in names}


def _dictionary_settings(config: Mapping[str, Any]) -> _DictionarySettings:
    """As for every operator, a key of `Global` wins over the encoder's own."""
    dataset = as_mapping(config.get("Train"), "Train").get("dataset")
    encoder_settings = next((settings for _, settings in encoders_in(dataset)), {})
    settings = {**encoder_settings, **as_mapping(config.get("Global"), "Global")}
    given = {key: settings[key] for key in option_names(_DictionarySettings) if settings.get(key) is not None}
    return parse(_DictionarySettings, given, "Global")


def _single_model(weights: Weights, path: Path) -> Weights:
    """A single model would load nothing from a distilled pair, because all names differ."""
    student = {name.removeprefix(_STUDENT): array for name, array in weights.items() if name.startswith(_STUDENT)}
    if student:
        print(f"{path} holds a distilled pair, but the config has one model. So only the student is written.")
        return student
    return weights


def _check_heads(tables: Mapping[str, Table], needed_heads: set[str], path: Path) -> None:
    found_heads = {table.head for table in tables.values()}
    if not found_heads:
        raise ConfigError(f"{path} has no head whose layout remap knows. {_KNOWN_MODELS}")
    if not found_heads & needed_heads:
        raise ConfigError(
            f"{path} is from another model: it has {' and '.join(sorted(found_heads))}, but the config has "
            f"{' and '.join(sorted(needed_heads))}. Use the Architecture section that it was trained with."
        )
    for head in sorted(needed_heads - found_heads):
        DEFAULT_LOGGER.warning(f"{path} has no {head} head, so the config's {head} head will start untrained.")


def _old_entries(path: Path, dictionary: Path | None, weights: Weights, tables: Mapping[str, Table]) -> list[str]:
    saved = saved_entries(path)
    listed = read_dictionary(dictionary) if dictionary else saved
    if listed is None:
        raise ConfigError(f"No dictionary is stored with {path}. Give the one that it was trained with, as --dict.")
    entries = entries_of(weights, tables, listed)
    if saved is not None and entries != entries_of(weights, tables, saved):
        raise ConfigError(f"{dictionary} is not the dictionary that is stored with {path}. Leave out --dict.")
    return entries


def _describe(plan: RowPlan, tables: Mapping[str, Table]) -> None:
    heads = ", ".join(dict.fromkeys(table.head for table in tables.values()))
    print(f"Kept {len(plan.kept)} of {len(plan.old_entries)} entries, in {len(tables)} parameters ({heads}).")
    for verb, entries in (("Added", plan.added()), ("Dropped", plan.dropped())):
        if entries:
            examples = " ".join(map(repr, entries[:_MAX_ENTRIES_SHOWN]))
            rest = " ..." if len(entries) > _MAX_ENTRIES_SHOWN else ""
            print(f"{verb} {len(entries)}: {examples}{rest}")
    if list(plan.old_entries) == list(plan.new_entries):
        DEFAULT_LOGGER.warning("The dictionaries are the same. --dict must name the old one, and the config the new.")
    if " " in plan.old_entries and " " not in plan.new_entries:
        DEFAULT_LOGGER.warning("The model can no longer read a space. To keep it, set Global.use_space_char: true.")
