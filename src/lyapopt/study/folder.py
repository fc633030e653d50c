"""A study's folder: its manifest, its lock and its parts. docs/studies.md has the format."""

import io
import json
import os
import re
import uuid
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from lyapopt.memory import require_bytes

FORMAT, VERSION = "lyapopt-study", 1
MANIFEST, LOCK = "study.json", "study.lock"
_ENTRIES = {"id": str, "kind": str, "settings": dict, "details": dict}

Arrays = dict[str, NDArray[Any]]
Out = str | os.PathLike[str] | None


class Folder:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self.damaged: list[Path] = []
        self._last_part = max((number for number, _ in self._parts()), default=0)

    @classmethod
    def read(cls, path: Path) -> "Folder":
        """No lock is needed to read: every file appears whole, and parts never change."""
        if not (path / MANIFEST).is_file():
            raise FileNotFoundError(f"{path} is not a study: it has no {MANIFEST}")
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            newer = manifest["format"] == FORMAT and manifest["version"] > VERSION
            whole = manifest["format"] == FORMAT and all(
                isinstance(manifest.get(key), kind) for key, kind in _ENTRIES.items()
            )
        except (ValueError, KeyError, TypeError):
            newer = whole = False
        if newer:
            raise ValueError(
                f"{path} has format version {manifest['version']}, from a newer lyapopt: upgrade to use it"
            )
        if not whole:
            raise ValueError(f"{path / MANIFEST} is damaged, or is not lyapopt's: restore it, or use another folder")
        return cls(path, manifest)

    def runs(self, unpack: Callable[[Arrays], Mapping[Any, Any]]) -> dict[Any, Any]:
        """What all the parts hold. Where two hold the same run, the later counts."""
        runs: dict[Any, Any] = {}
        parts = [path for _, path in sorted(self._parts())]
        require_bytes(
            2 * sum(path.stat().st_size for path in parts), f"the runs in {self.path}", "Read its parts singly"
        )
        for path in parts:
            content = io.BytesIO(path.read_bytes())
            try:
                runs |= unpack(self._checked_arrays(content))
            except MemoryError:
                raise
            except Exception as error:  # a damaged archive can raise almost anything
                self.damaged.append(path)
                warnings.warn(f"{path} is damaged ({error}), so its runs count as missing", stacklevel=2)
        return runs

    def add_part(self, arrays: Arrays) -> None:
        self._last_part += 1
        members: Any = arrays | {"study": np.array(self.manifest["id"])}
        with _replacing(self.path / f"part-{self._last_part:06d}.npz") as file:
            np.savez(file, **members)

    def set_damaged_parts_aside(self) -> None:
        while self.damaged:
            path = self.damaged.pop()
            path.replace(path.with_suffix(".damaged"))

    def save_manifest(self) -> None:
        text, path = json.dumps(self.manifest, indent=2).encode() + b"\n", self.path / MANIFEST
        if not path.exists() or path.read_bytes() != text:
            with _replacing(path) as file:
                file.write(text)

    def _parts(self) -> list[tuple[int, Path]]:
        numbered = ((path.stem.removeprefix("part-"), path) for path in self.path.glob("part-*.npz"))
        return [(int(number), path) for number, path in numbered if number.isdecimal()]

    def _checked_arrays(self, content: IO[bytes]) -> Arrays:
        with zipfile.ZipFile(content) as archive:
            # Unlike np.load, this reads each member to its end, where the checksum is compared.
            members = {name.removesuffix(".npy"): io.BytesIO(archive.read(name)) for name in archive.namelist()}
        arrays = {name: np.lib.format.read_array(member, allow_pickle=False) for name, member in members.items()}
        if arrays.pop("study") != self.manifest["id"]:
            raise ValueError("it is from another study")
        return arrays


@contextmanager
def claimed(
    out: Any,
    kind: str,
    settings: Mapping[str, Any],
    details: Mapping[str, Any],
    has_results: Callable[[Folder], bool] = lambda folder: any(folder.path.rglob("part-*")),
) -> Iterator[Folder]:
    """Lock a folder that is new, has no results, or belongs to these settings. `details` may differ between calls."""
    import filelock

    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise ValueError(f"out must be the path of a folder, got {out!r}")
    path = Path(out).expanduser().absolute()  # a run may change the working directory
    as_text = {name: str(value) for name, value in settings.items()}
    _identity(path, kind, as_text, has_results)  # before the lock, which is a file too
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise BlockingIOError(f"another process is writing to {path}: wait for it, or use another folder") from None
    with lock:
        manifest = {"format": FORMAT, "version": VERSION, "kind": kind} | _identity(path, kind, as_text, has_results)
        yield Folder(path, manifest | {"details": json.loads(json.dumps(dict(details), default=str))})


@contextmanager
def group(out: Out, kind: str, settings: Mapping[str, Any]) -> Iterator[Callable[[str], Path | None]]:
    """A folder of studies that share `settings`. Yields a function from a study's label to its `out`."""
    if out is None:
        yield lambda label: None
        return
    with claimed(out, kind, settings, {}) as folder:
        folder.save_manifest()
        yield lambda label: folder.path / "-".join(re.findall(r"[\w.]+", label.lower()))


def _identity(path: Path, kind: str, settings: dict[str, str], has_results: Callable[[Folder], bool]) -> dict[str, Any]:
    """The manifest's id and settings. A saved setting is a value, a list of values to accept, or null for any."""
    if not (path / MANIFEST).exists():
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"{path} is a file, and a study needs a folder")
        if any(file.name != LOCK and not file.name.startswith(".") for file in path.glob("*")):
            raise FileExistsError(f"{path} is not empty and has no {MANIFEST}: use a new or empty folder")
        return {"id": uuid.uuid4().hex, "settings": settings}
    folder = Folder.read(path)
    if folder.manifest["kind"] != kind:
        raise ValueError(f"{path} belongs to {folder.manifest['kind']}, not to {kind}: use another folder")
    saved = settings | folder.manifest["settings"]
    differences = [
        f"{name} ({saved[name]} there, {new} here)"
        for name, new in settings.items()
        if saved[name] is not None and new not in np.ravel(saved[name]).tolist()
    ]
    if differences and (has_results(folder) or folder.damaged):
        raise ValueError(
            f"{path} belongs to other data or settings: {'; '.join(differences)}. Use another folder. "
            f"If a difference cannot change the results, delete that entry from its {MANIFEST}."
        )
    return {"id": folder.manifest["id"], "settings": settings if differences else saved}


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all. One name for all drafts, so that a killed writer leaves no pile of them."""
    draft = path.with_name(".draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(
            error.errno,
            f"cannot write {path}: {error.strerror or error}. The runs already written are safe: "
            "remove the cause, and repeat the call to go on",
        ) from error
