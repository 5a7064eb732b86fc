"""Export folders: never overwritten, checked when read, and never a source of code for bandwise itself."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bandwise.core.arrays import Array
from bandwise.core.errors import InputError, import_extra
from bandwise.core.files import write_atomically

FORMAT = 2
DESCRIPTION = "export.json"


def write_export(folder: Path, description: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    """Fill a folder that is new, or that holds nothing but parts of this very export. The description goes last."""
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    text = json.dumps({"format": FORMAT, **description, "files": hashes}, indent=1, allow_nan=False)
    files = {**files, DESCRIPTION: text.encode()}
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a new folder as --out.")
    for path in folder.glob("*"):
        if path.suffix != ".partial" and not (path.name in files and path.read_bytes() == files[path.name]):
            held = "another export" if (folder / DESCRIPTION).exists() else "something else"
            raise InputError(f"{folder} holds {held}. Give another --out; nothing was changed.")
    try:
        for name, content in files.items():
            write_atomically(folder / name, content)
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {folder} ({error.strerror}). Give a writable folder as --out.") from error


def read_description(folder: Path) -> dict[str, Any]:
    """What an export says about itself."""
    if not (folder / DESCRIPTION).is_file():
        fix = f"bandwise export {folder if (folder / 'run.json').exists() else 'RUN'} --out DIR"
        raise InputError(f"{folder} is not an export: it has no {DESCRIPTION}. Make one with: {fix}")
    try:
        description: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
        newer = description["format"] > FORMAT
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(folder, error) from error
    if newer:
        raise InputError(f"{folder} is in format {description['format']}, newer than {FORMAT}. Upgrade bandwise.")
    if not (isinstance(description.get("files"), dict) and isinstance(settings := description.get("settings"), dict)):
        raise damaged(folder, TypeError("files and settings must be tables"))
    if not (isinstance(names := settings.get("slices", []), list) and all(isinstance(name, str) for name in names)):
        raise damaged(folder, TypeError("settings.slices must be a list of names"))
    if description["format"] == 1:
        try:
            _from_format_1(description)
        except (LookupError, TypeError, AttributeError) as error:
            raise damaged(folder, error) from error
    return description


def _from_format_1(description: dict[str, Any]) -> None:
    """Quotas moved at once, a policy was trained on exact reports, and those were read alike for any pattern."""
    settings, cell = description["settings"], description["scenario"].get("cell", {})
    if description["problem"] == "slicing":
        facts = {"elements": cell.get("elements", 156), "layers": cell.get("layers", 4)}
        settings |= facts | {"downlink_share": 1.0, "reports": "ideal"}
        settings["quotas"] = settings["quotas"] and settings["quotas"] | {"rule": "ideal", "max_move": 100}


def damaged(folder: Path, error: Exception) -> InputError:
    """The error for a description that cannot be what `export` wrote."""
    return InputError(f"{folder / DESCRIPTION} is damaged or from another version ({error!r}). Export the run again.")


def open_graph(folder: str | Path, name: str = "policy") -> Callable[..., Array]:
    """One graph of an export, as a function from its inputs, by name, to its output. It runs on one thread."""
    path = Path(folder, f"{name}.onnx")
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != read_description(path.parent)["files"].get(path.name):
        raise InputError(f"{path} is missing or changed. Restore it, or export the run again.")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = import_extra("onnxruntime", "deploy")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return lambda **inputs: session.run(None, inputs)[0]
