"""Running a backbone over many images: in batches, cached on disk, in constant memory.

Three stages overlap. Threads read, look up and decode; the caller's thread starts the network on
one batch before it collects the last; and one more thread writes to the cache.
"""

import math
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Literal, TypeVar

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from simlearn.base.checks import check_count
from simlearn.base.storage import PathLike, naming_failures
from simlearn.base.threads import thread_count
from simlearn.vision.backbone import Backbone
from simlearn.vision.cache import FeatureCache
from simlearn.vision.images import ImageLike, Source
from simlearn.vision.progress import progress

# One row for each of POOLINGS; or one for each patch, and last the class token if there is one.
Output = Literal["pooled", "patches"]
_TYPES = {"pooled": np.float32, "patches": np.float16}
_HALF_MAX = float(np.finfo(np.float16).max)
_CPU_BATCH = 8  # larger batches overflow a processor's caches and are slower
_GPU_BATCH, _GPU_BATCH_PIXELS = 128, 128 * 224**2
_MOST_READERS = 16
_IMAGES_A_READ = 8  # that one reader takes, and looks up together
_BYTES_A_WRITE = 2**16
_Result = TypeVar("_Result")


@dataclass
class _Item:
    """One image on its way: it has `values` once they are found or computed, else its `view`."""

    name: str
    digest: str
    values: np.ndarray | None
    view: Tensor | None


@dataclass
class _Batch:
    """Items, and the network's output for those that have a view."""

    items: list[_Item]
    outputs: dict[Output, Tensor] = field(default_factory=dict)
    arrival: torch.cuda.Event | None = None  # of the outputs, on their way from a GPU

    @property
    def computed(self) -> list[_Item]:
        return [item for item in self.items if item.view is not None]


class Extractor:
    """Gives each image's pooled features or its patches, computing only what is not cached."""

    def __init__(
        self, backbone: Backbone, cache: bool | PathLike, batch_size: int | None, verbose: bool
    ):
        if batch_size is not None:
            check_count("batch_size", batch_size)
        self.backbone, self.verbose = backbone, verbose
        self.cache = FeatureCache(cache) if cache else None
        if backbone.device.type == "cpu":
            usual, readers = _CPU_BATCH, torch.get_num_threads()
        else:
            usual = min(_GPU_BATCH, math.ceil(_GPU_BATCH_PIXELS / backbone.image_size**2))
            readers = thread_count(None)
        self.batch_size, self.readers = batch_size or usual, min(readers, _MOST_READERS)

    def batches(
        self, images: Sequence[ImageLike], output: Output
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """Yield the digests and the values of one batch after another."""
        with ExitStack() as stack:
            if self.cache:
                stack.callback(self.cache.close)
            writer = stack.enter_context(ThreadPoolExecutor(1))
            items = self._read_ahead(partial(self._read, images, output), len(images))
            writing = None
            for batch in self._run_ahead(stack.enter_context(closing(items)), output):
                self._collect(batch, output)
                if writing:
                    writing.result()
                writing = writer.submit(self._store, batch, output)
                values = np.array([item.values for item in batch.items])
                yield [item.digest for item in batch.items], values
            if writing:
                writing.result()

    def gather(
        self,
        images: Sequence[ImageLike],
        output: Output,
        convert: Callable[[Tensor], Tensor] = lambda values: values,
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

        def read(positions: range) -> Iterator[str]:
            for at in positions:
                source = Source(images[at], at)
                stack[at] = self._view(source)
                yield source.digest

        return list(self._read_ahead(read, len(images))), stack

    def _read_ahead(
        self, read: Callable[[range], Iterator[_Result]], count: int
    ) -> Generator[_Result, None, None]:
        """What `read` gives for each position, in order, from threads that keep a little ahead."""
        shares = (range(count)[at : at + _IMAGES_A_READ] for at in range(0, count, _IMAGES_A_READ))
        ahead = 2 * max(self.readers, math.ceil(self.batch_size / _IMAGES_A_READ))
        with (
            ThreadPoolExecutor(self.readers) as pool,
            progress(count, "Reading images", "image", self.verbose) as bar,
        ):
            reads = (pool.submit(_until_error, read(share)) for share in shares)
            queue = deque(islice(reads, ahead))
            while queue:
                results, error = queue.popleft().result()
                queue.extend(islice(reads, 1))
                yield from results
                bar.update(len(results))
                if error:
                    raise error

    def _read(
        self, images: Sequence[ImageLike], output: Output, positions: range
    ) -> Iterator[_Item]:
        sources, error = _until_error(Source(images[at], at) for at in positions)
        keys = [self._key(source.digest, output) for source in sources]
        cached = self.cache.find(keys) if self.cache else {}
        for source, key in zip(sources, keys, strict=True):
            if key in cached:
                values = np.frombuffer(cached[key], _TYPES[output])
                values = values.reshape(-1, self.backbone.channels)
                yield _Item(source.name, source.digest, values, None)
            else:
                yield _Item(source.name, source.digest, None, torch.from_numpy(self._view(source)))
        if error:
            raise error

    def _view(self, source: Source) -> np.ndarray:
        preprocessing = self.backbone.preprocessing
        return preprocessing.view(source.picture(preprocessing.resized_side))

    def _run_ahead(self, items: Iterator[_Item], output: Output) -> Iterator[_Batch]:
        """Each batch once the next has been started, so that a GPU always has work."""
        started: list[_Batch] = []
        error = None
        while not error:
            some, error = _until_error(islice(items, self.batch_size))
            if not some:
                break
            started.append(self._start(some, output))
            if len(started) > 1:
                yield started.pop(0)
        yield from started  # the images before a bad one are finished too, and so stay cached
        if error:
            raise error

    @torch.inference_mode()
    def _start(self, items: list[_Item], output: Output) -> _Batch:
        if not (views := [item.view for item in items if item.view is not None]):
            return _Batch(items)
        # With pinned memory, neither copy waits for the work that the GPU already has.
        device, cuda = self.backbone.device, self.backbone.device.type == "cuda"
        pixels = torch.empty((len(views), *views[0].shape), dtype=torch.uint8, pin_memory=cuda)
        found = self.backbone(torch.stack(views, out=pixels).to(device, non_blocking=cuda))
        outputs: dict[Output, Tensor] = {"pooled": found.pooled().float()}
        if output == "patches":
            token = found.patches[:, :0] if found.token is None else found.token[:, None]
            patches = torch.cat([found.patches, token], 1)
            outputs["patches"] = patches.clamp(-_HALF_MAX, _HALF_MAX).half()
        outputs = {kind: values.to("cpu", non_blocking=cuda) for kind, values in outputs.items()}
        arrival = torch.cuda.current_stream(device).record_event() if cuda else None
        return _Batch(items, outputs, arrival)

    def _collect(self, batch: _Batch, output: Output) -> None:
        """Wait for the network's output, and fill in the values that were missing."""
        if not batch.outputs:
            return
        if batch.arrival:
            batch.arrival.synchronize()
        finite = np.isfinite(batch.outputs["pooled"].numpy()).all(axis=(1, 2))
        for item, values, good in zip(
            batch.computed, batch.outputs[output].numpy(), finite, strict=True
        ):
            if not good:
                raise ValueError(f"the network's output for {item.name} is not finite")
            item.values = values

    def _store(self, batch: _Batch, output: Output) -> None:
        if self.cache:
            new = {
                self._key(item.digest, kind): values.tobytes()
                for kind, stacked in batch.outputs.items()
                for item, values in zip(batch.computed, stacked.numpy(), strict=True)
            }
            self.cache.keep(new, [self._key(item.digest, output) for item in batch.items])

    def _key(self, digest: str, output: Output) -> str:
        return f"{self.backbone.fingerprint}.{digest}.{output}"


def _until_error(results: Iterator[_Result]) -> tuple[list[_Result], ValueError | None]:
    """The results before an image that cannot be read, and its error."""
    found: list[_Result] = []
    try:
        found.extend(results)
    except ValueError as error:
        return found, error
    return found, None


def _disk_array(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    with naming_failures(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        # Claim the room now: on a full disk, writing to a mapped hole kills the process.
        size = math.prod(shape) * np.dtype(dtype).itemsize
        for start in range(0, size, _BYTES_A_WRITE):
            file.write(bytes(min(_BYTES_A_WRITE, size - start)))
        file.flush()
        return np.memmap(file, dtype, "w+", shape=shape)
