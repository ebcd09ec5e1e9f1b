"""The model file: tensors and a JSON description in one safetensors file, never pickle."""

import hashlib
import json
import os
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from simlearn.base.storage import PathLike, replacing

VERSION = 2  # version 1 has none of the optional settings of a `Preprocessing`
_READABLE = ("1", "2")
Tensors = dict[str, Tensor]


def write_model(path: PathLike, kind: str, description: dict[str, Any], tensors: Tensors) -> None:
    tensors = {
        name: values.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, values in tensors.items()
    }
    text = json.dumps(description, allow_nan=False)
    header = {"format": kind, "version": str(VERSION), "description": text}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, header | {"checksum": _checksum(text, tensors)}))


def read_model(path: PathLike, kind: str) -> tuple[dict[str, Any], Tensors]:
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {path}")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if (found := header.get("format")) != kind:
                held = f", but a {found} file" if str(found).startswith("simlearn") else ""
                raise ValueError(f"{path} is not a {kind} file{held}")
            if (version := header.get("version")) not in _READABLE:
                raise ValueError(
                    f"{path} has format version {version}, and this simlearn reads up to "
                    f"{VERSION}; upgrade simlearn"
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a {kind} file: {error}") from None
    text = header.get("description", "")
    if header.get("checksum") != _checksum(text, tensors):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return json.loads(text), tensors


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": values for name, values in tensors.items()}


def section(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors that `prefixed` put under this prefix."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}


def _checksum(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, values in sorted(tensors.items()):
        digest.update(f"{name} {values.dtype} {tuple(values.shape)}".encode())
        digest.update(values.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
