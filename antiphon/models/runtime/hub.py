"""Finding model files: a local path, the Hugging Face cache, or a download."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
from filelock import FileLock
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from platformdirs import user_cache_path

from antiphon.errors import AntiphonError, first_line

_may_fetch = ContextVar("may_fetch", default=True)


@contextmanager
def cached_only() -> Iterator[None]:
    """Inside it, a model that would need a download or a conversion is an error."""
    token = _may_fetch.set(False)
    try:
        yield
    finally:
        _may_fetch.reset(token)


def _check_may_fetch(name: str) -> None:
    if not _may_fetch.get():
        raise AntiphonError(f"{name} has not been fetched")


def cache_dir() -> Path:
    return Path(os.environ.get("ANTIPHON_CACHE_DIR") or user_cache_path("antiphon")) / "models"


def local_path(name: str) -> Path | None:
    """The file or folder that `name` points at, or None if it is a hub name."""
    path = Path(name).expanduser()
    if path.exists():
        return path.resolve()
    looks_local = name.startswith((".", "~")) or path.is_absolute()
    if looks_local or (path.suffix in (".gguf", ".onnx") and len(path.parts) < 3):
        raise AntiphonError(f"No model at {path}: the path does not exist")
    return None


def download(repo: str, filename: str) -> Path:
    """One file of a hub repository. A cached file is used without asking the hub."""
    try:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(repo, filename), str):
            return Path(cached)
        _check_may_fetch(filename)
        return Path(huggingface_hub.hf_hub_download(repo, filename))
    except Exception as error:
        raise _explain(f"{repo}/{filename}", error) from error


def list_matching(repo: str, patterns: list[str]) -> list[str]:
    """The names of a repository's top-level files that match."""
    try:
        files = huggingface_hub.list_repo_files(repo)
    except Exception as error:
        raise _explain(repo, error) from error
    return [f for f in files if "/" not in f and any(fnmatch(f, p) for p in patterns)]


def download_matching(repo: str, patterns: list[str]) -> Path:
    """Fetches those files, with a progress bar each, and returns their folder."""
    files = [download(repo, filename) for filename in list_matching(repo, patterns)]
    if not files:
        raise AntiphonError(f"{repo} holds no model files ({', '.join(patterns)})")
    return files[0].parent


def _explain(name: str, error: Exception) -> AntiphonError:
    cause = error.__cause__ or error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    status = status or getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, HFValidationError):
        return AntiphonError(f"Unknown model {name}: it is neither a path nor a hub name")
    if status == 404 or (isinstance(error, RepositoryNotFoundError) and status != 403):
        return AntiphonError(f"Unknown model {name}: huggingface.co has no such model, or it is private")
    if status:
        return AntiphonError(f"huggingface.co refused the download of {name} (HTTP {status})")
    return AntiphonError(f"Could not download {name}: {first_line(cause)}")


def prepared(kind: str, name: str, build: Callable[[Path], None]) -> Path:
    """The cache folder for a model, which `build` fills the first time.

    The folder appears by one rename, so an interrupted build leaves nothing that looks whole,
    and the lock makes a second process wait for the first instead of repeating its work.
    """
    folder = cache_dir() / kind / _folder_name(name)
    if not folder.exists():
        _check_may_fetch(name)
    return _built(folder, name, build)


def derived(kind: str, source: Path, build: Callable[[Path], None]) -> Path:
    """Likewise, for what is made from one file in a moment."""
    state = (source := source.resolve()).stat()
    key = hashlib.sha256(f"{source} {state.st_size} {state.st_mtime_ns}".encode()).hexdigest()[:16]
    return _built(cache_dir() / kind / key, source.name, build)


def _built(folder: Path, name: str, build: Callable[[Path], None]) -> Path:
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            scratch = Path(f"{folder}.partial")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                build(scratch)
                scratch.rename(folder)
            except (KeyError, ValueError, OSError) as error:
                raise AntiphonError(f"Could not prepare {name}: {error!r}") from error
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def _folder_name(name: str) -> str:
    if path := local_path(name):
        # A checkpoint that is trained further in place must be converted again.
        changed = max(f.stat().st_mtime_ns for f in [path, *path.glob("*")])
        return f"{path.name}-{changed:x}"
    return name.replace("/", "--")


def link_files(files: list[Path], folder: Path) -> None:
    """Makes ready-made files part of a prepared folder without copying them."""
    for file in files:
        (folder / file.name).symlink_to(file)
