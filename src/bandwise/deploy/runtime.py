"""The controller's own source files in one archive, which Python imports from on a host without bandwise."""

import ast
import io
import zipfile
from pathlib import Path

RUNTIME = "runtime.zip"
_ROOT = Path(__file__).parents[2]
_ENTRY = "bandwise.deploy.controller"


def _sources(module: str, found: set[Path]) -> set[Path]:
    """Add a module's file, its packages' and those of all that it imports from bandwise at its top level."""
    stem = _ROOT.joinpath(*module.split("."))
    path = next((each for each in (stem / "__init__.py", stem.with_suffix(".py")) if each.is_file()), None)
    if module.startswith("bandwise.") and path and path not in found:
        found.add(path)
        _sources(module.rpartition(".")[0] or module, found)
        for line in ast.parse(path.read_bytes()).body:
            if isinstance(line, ast.ImportFrom) and line.module:
                for name in (
                    line.module,
                    *(f"{line.module}.{each.name}" for each in line.names if each.name.islower()),
                ):
                    _sources(name, found)
    return found


def runtime_archive() -> bytes:
    """The same bytes whenever the sources are the same."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(_sources(_ENTRY, set())):
            archive.writestr(zipfile.ZipInfo(path.relative_to(_ROOT).as_posix()), path.read_bytes())
        archive.writestr(zipfile.ZipInfo("bandwise/__init__.py"), f"from {_ENTRY} import Controller\n")
    return buffer.getvalue()
