"""A model file: its envelope, its checksum, and what is refused."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from interplay._errors import InputError
from interplay._files import write_whole
from interplay._models.storage.values import UnknownPartError, current_version, decode, encode, is_model
from interplay._version import __version__

_FORMAT = "interplay model"
_HEAD_BYTES = 1024


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as JSON, which this release and every later one can `load`.

    Parameters
    ----------
    model : estimator or Pipeline
        One of interplay's estimators, or a scikit-learn ``Pipeline`` of them.
    path : str or path
        The file, which is written whole or not at all.

    Raises
    ------
    InputError
        If the model is not fitted or holds another library's estimator, or the file cannot be written.

    Examples
    --------
    >>> import interplay, pathlib, tempfile
    >>> model = interplay.NaiveBayesClassifier().fit([["tile"], ["slate"]] * 5, [3, 7] * 5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     interplay.save(model, pathlib.Path(folder, "roofs.json"))
    ...     interplay.load(pathlib.Path(folder, "roofs.json")).predict([["slate"]])
    array([7])
    """
    if isinstance(model, str | os.PathLike):
        raise InputError("save takes the model first, and then the path.")
    _require_fitted(model)
    document = {
        "format": _FORMAT,
        "version": current_version(),
        "written_by": __version__,
        "model": encode(model, "the model"),
    }
    write_whole(path, _text(document | {"sha256": _checksum(document)}) + "\n")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing that the file names is imported or run.

    Parameters
    ----------
    path : str or path
        A file from this release or an earlier one.

    Returns
    -------
    estimator or Pipeline
        The fitted model, with its parameters. `save` has an example.

    Raises
    ------
    InputError
        If the file is no model, is damaged, or needs a later release.
    """
    where = repr(os.fspath(path))
    document = _read_document(Path(path), where)
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(where, "it has no format version")
    if version > current_version():
        raise _newer(where, document, f"version {version} of the format")
    if document.pop("sha256", None) != _checksum(document):
        raise _damaged(where, "its checksum does not match, so it was changed after it was saved")
    try:
        model = decode(document["model"], version)
        _require_fitted(model)
    except UnknownPartError as error:
        raise _newer(where, document, str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise _damaged(where, "its parts do not form a model") from error
    return model


def _require_fitted(model: Any) -> None:
    name = type(model).__name__
    if not is_model(model):
        raise InputError(
            f"Cannot save a {name}. Give one of interplay's own estimators, or a Pipeline of them alone."
        )
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            if step not in (None, "passthrough"):
                _require_fitted(step)
    elif not model.__sklearn_is_fitted__():
        raise InputError(f"This {name} is not fitted. Call fit before saving it.")


def _read_document(path: Path, where: str) -> dict[str, Any]:
    foreign = InputError(f"{where} is not a model file. Give one that 'interplay fit' or save wrote.")
    try:
        with path.expanduser().open("rb") as file:
            head = file.read(_HEAD_BYTES)  # A large table given by mistake is not read to its end.
            if not head:
                raise _damaged(where, "it is empty")
            if b"{" not in head:
                raise foreign
            content = head + file.read()
    except FileNotFoundError:
        raise InputError(f"There is no file {where}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {where}: {error.strerror}. Give the path of a model file.") from None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        if _FORMAT.encode() in head:
            raise _damaged(where, "it is cut short, or is no longer JSON") from None
        raise foreign from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise foreign
    return document


def _text(document: dict[str, Any], *, sort_keys: bool = False) -> str:
    return json.dumps(document, separators=(",", ":"), sort_keys=sort_keys)


def _checksum(document: dict[str, Any]) -> str:
    """It covers the values, so indenting the file or reordering its keys does no harm."""
    return hashlib.sha256(_text(document, sort_keys=True).encode()).hexdigest()


def _damaged(where: str, cause: str) -> InputError:
    return InputError(f"The model file {where} is damaged: {cause}. Copy it again, or fit the model again.")


def _newer(where: str, document: dict[str, Any], part: str) -> InputError:
    return InputError(
        f"The model file {where} was saved by a newer interplay ({document.get('written_by')!s:.40}), and "
        f"uses {part}, which this one ({__version__}) lacks. Upgrade interplay."
    )
