"""`scenarios`: the built-in scenarios."""

from typing import overload

from bandwise.core.errors import InputError, suggest
from bandwise.problems.catalog import presets


@overload
def scenarios(name: None = None) -> dict[str, str]: ...
@overload
def scenarios(name: str) -> str: ...
def scenarios(name: str | None = None) -> dict[str, str] | str:
    """Each built-in scenario's summary by name or, given a name, its commented TOML."""
    texts = {each: path.read_text(encoding="utf-8") for each, path in presets().items()}
    if name is None:
        return {each: text.partition("\n")[0].removeprefix("# ") for each, text in texts.items()}
    if name not in texts:
        raise InputError(f'"{name}" is not a built-in scenario. {suggest(name, texts)}')
    return texts[name]
