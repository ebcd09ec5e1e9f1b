"""Running a backbone over many images: in batches, cached on disk, in constant memory."""

import math
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import torch
from numpy.typing import DTypeLike
from platformdirs import user_cache_path
from tqdm.auto import tqdm

from simlearn.storage import PathLike, replacing
from simlearn.vision.backbone import POOLINGS, Backbone
from simlearn.vision.images import ImageLike, Source

# One row for each of POOLINGS; or one for each patch, and last the class token if there is one.
Output = Literal["pooled", "patches"]
_CACHE_FORMAT = "features-1"
_HALF_MAX = float(np.finfo(np.float16).max)
_WRITERS = 4
_Result = TypeVar("_Result")


@dataclass
class _Item:
    """One image on its way: it has `values` once they are found or computed, else its `view`."""

    name: str
    digest: str
    values: np.ndarray | None
    view: np.ndarray | None


class Extractor:
    """Gives each image's pooled features or its patches, computing only what is not cached."""

    def __init__(
        self, backbone: Backbone, cache: bool | PathLike, batch_size: int | None, verbose: bool
    ):
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        self.backbone, self.verbose = backbone, verbose
        # Larger batches overflow a processor's caches and are slower.
        self.batch_size = batch_size or (8 if backbone.device.type == "cpu" else 64)
        self.folder = None
        if cache:
            default = os.environ.get("SIMLEARN_CACHE") or user_cache_path("simlearn")
            root = Path(default if cache is True else cache).expanduser()
            self.folder = root / _CACHE_FORMAT / backbone.fingerprint

    def batches(
        self, images: Sequence[ImageLike], output: Output
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """Yield the digests and the values of one batch after another."""
        self._make_folder()
        pending: list[_Item] = []
        items = self._read_ahead(lambda at: self._look_up(images[at], at, output), len(images))
        with ThreadPoolExecutor(_WRITERS) as writers:  # the network does not wait for the disk
            writing: Iterable[None] = ()
            for position, future in enumerate(items, 1):
                if not (error := future.exception()):
                    pending.append(future.result())
                # The images before a bad one are finished too, and so stay cached.
                if error or len(pending) == self.batch_size or position == len(images):
                    entries = self._compute(pending, output)
                    list(writing)
                    writing = writers.map(self._store, entries, entries.values())
                    if error:
                        raise error
                    yield [item.digest for item in pending], np.array([i.values for i in pending])
                    pending = []
            list(writing)

    def gather(
        self,
        images: Sequence[ImageLike],
        output: Output,
        convert: Callable[[torch.Tensor], torch.Tensor] = lambda values: values,
    ) -> tuple[list[str], np.ndarray]:
        """Every image's digest and converted values, the values in a temporary file."""
        digests: list[str] = []
        for batch, values in self.batches(images, output):
            values = convert(torch.from_numpy(values)).numpy()
            if not digests:
                stack = _disk_array((len(images), *values.shape[1:]), values.dtype)
            stack[len(digests) : len(digests) + len(batch)] = values
            digests += batch
        return digests, stack

    def views(self, images: Sequence[ImageLike]) -> tuple[list[str], np.ndarray]:
        """Like `gather`, for the squares that the network sees: training starts from these."""
        side = self.backbone.image_size
        stack = _disk_array((len(images), side, side, 3), np.uint8)

        def read(at: int) -> str:
            source = Source(images[at], at)
            stack[at] = self._view(source)
            return source.digest

        return [future.result() for future in self._read_ahead(read, len(images))], stack

    def _read_ahead(self, read: Callable[[int], _Result], count: int) -> Iterator[Future[_Result]]:
        """Read in threads while the network works, never more than two batches ahead."""
        on_cpu = self.backbone.device.type == "cpu"
        readers = torch.get_num_threads() if on_cpu else os.cpu_count() or 1
        with ThreadPoolExecutor(min(readers, 8)) as pool:
            ahead = min(2 * self.batch_size, count)
            queue = deque(pool.submit(read, at) for at in range(ahead))
            for at in progress(range(count), "Reading images", "image", self.verbose):
                if at + ahead < count:
                    queue.append(pool.submit(read, at + ahead))
                yield queue.popleft()

    def _view(self, source: Source) -> np.ndarray:
        needed = round(self.backbone.image_size / (self.backbone.crop or 1))
        return self.backbone.view(source.picture(needed))

    def _look_up(self, image: ImageLike, position: int, output: Output) -> _Item:
        source = Source(image, position)
        if self.folder:
            with suppress(OSError, ValueError, EOFError):  # absent or damaged: compute it again
                values = np.load(self.folder / f"{source.digest}.{output}.npy")
                if values.shape == self._shape(output):
                    return _Item(source.name, source.digest, values, None)
        return _Item(source.name, source.digest, None, self._view(source))

    def _compute(self, items: list[_Item], output: Output) -> dict[str, np.ndarray]:
        """Fill in the values that are missing, and return the cache's new entries."""
        entries = {}
        if missing := [item for item in items if item.values is None]:
            with torch.inference_mode():
                found = self.backbone(torch.from_numpy(np.array([item.view for item in missing])))
                results = {"pooled": found.pooled().cpu().numpy()}
                if output == "patches":
                    token = found.patches[:, :0] if found.token is None else found.token[:, None]
                    patches = torch.cat([found.patches, token], 1).clamp(-_HALF_MAX, _HALF_MAX)
                    results["patches"] = patches.half().cpu().numpy()
            for row, item in enumerate(missing):
                if not np.isfinite(results["pooled"][row]).all():
                    raise ValueError(f"the network's output for {item.name} is not finite")
                item.values = results[output][row]
                for kind, values in results.items():
                    entries[f"{item.digest}.{kind}.npy"] = values[row]
        return entries

    def _store(self, name: str, values: np.ndarray) -> None:
        if self.folder:
            with replacing(self.folder / name) as scratch:
                np.save(scratch, values)

    def _make_folder(self) -> None:
        if self.folder:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ValueError(
                    f"cannot cache features in {self.folder}: {error.strerror}; "
                    "give another folder as `cache`, or cache=False"
                ) from error

    def _shape(self, output: Output) -> tuple[int, int]:
        patches = math.prod(self.backbone.grid) + self.backbone.has_token
        return len(POOLINGS) if output == "pooled" else patches, self.backbone.channels


def progress(steps: range, description: str, unit: str, verbose: bool) -> Iterator[int]:
    """A progress bar on standard error, for work that lasts more than two seconds."""
    return iter(tqdm(steps, description, unit=unit, disable=not verbose, delay=2, leave=False))


def _disk_array(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
