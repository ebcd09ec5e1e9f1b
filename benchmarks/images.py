"""Deep features and prototype trees on 20 look-alike bird species (cub20).

    python benchmarks/images.py features trees        # accuracy on the test split
    python benchmarks/images.py trees --folds 5       # cross-validation within the training split
    python benchmarks/images.py speed                 # extraction against the bare backbone

Settings are chosen with --folds, which never reads a test image. Feature maps are cached.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import psutil
import torch
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import seconds
from transformers import AutoImageProcessor, AutoModel

from simlearn import CaseClassifier
from simlearn.vision import Backbone, DeepFeatures, PrototypeTree
from simlearn.vision.images import Source

BACKBONES = ["microsoft/resnet-18", "facebook/dinov2-small"]
ENGINEERED, ENSEMBLE = 20, 5
Figures = Iterator[tuple[str, float]]


def splits(options: argparse.Namespace) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    folder = options.data / "images" / "cub20"
    birds = pd.read_csv(folder / "images.csv").rename(columns={"class": "label"})
    birds.index = birds["path"] = [str(folder / path) for path in birds["path"]]
    train, test = (birds[birds["split"] == split] for split in ("train", "test"))
    if options.per_class:
        train, test = (part.groupby("label").head(options.per_class) for part in (train, test))
    if not options.folds:
        yield train, test
        return
    dealer = StratifiedKFold(options.folds, shuffle=True, random_state=0)
    for kept, held in dealer.split(train, train["label"]):
        yield train.iloc[kept], train.iloc[held]


def engineered(birds: pd.DataFrame, noise: float, seed: int, data: Path) -> pd.DataFrame:
    """Simulated observations: the species' own attributes, standardised, plus normal noise.

    cub20's attributes are per species, so these show how sources are balanced and nothing more.
    """
    species = pd.read_csv(data / "images" / "cub20" / "class_attributes.csv", index_col="class")
    species = species[species.std().nlargest(ENGINEERED).index]
    truth = ((species - species.mean()) / species.std()).loc[birds["label"]].set_axis(birds.index)
    return truth / noise + np.random.default_rng(seed).standard_normal(truth.shape)


def features(backbone: Backbone, train, test, seed: int, options: argparse.Namespace) -> Figures:
    birds = pd.concat([train, test])

    def score(model, table: pd.DataFrame) -> float:
        model.fit(table.loc[train.index], train["label"])
        return 100 * model.score(table.loc[test.index], test["label"])

    def cases(**settings) -> CaseClassifier:
        return CaseClassifier(random_state=seed, **settings)

    def fitted(**settings) -> DeepFeatures:
        return DeepFeatures(backbone, random_state=seed, **settings).fit(
            train["path"], train["label"]
        )

    if seed == 0:
        raw = DeepFeatures(backbone).fit(train["path"]).transform(birds["path"])
        probe = LogisticRegressionCV(
            Cs=[0.01, 0.1, 1],
            cv=3,
            l1_ratios=[0],
            scoring="accuracy",
            max_iter=500,
            use_legacy_attributes=False,
        )
        yield "1-NN on raw features", score(KNeighborsClassifier(1, metric="cosine"), raw)
        yield "linear probe on raw features", score(make_pipeline(StandardScaler(), probe), raw)
        yield (
            "CaseClassifier, multi-net",
            score(cases(), fitted(multi_net=True).transform(birds["path"])),
        )
    network = fitted()
    deep = network.transform(birds["path"])
    yield "CaseClassifier", score(cases(), deep)
    yield "  seeded", score(cases(seeds=[network.importances_, "forest"]), deep)
    leaky = fitted(folds=None).transform(birds["path"])
    for name, noise in {"pure noise": np.inf, "noise 3": 3, "noise 1": 1}.items():
        observed = engineered(birds, noise, seed, options.data)
        yield f"  with engineered, {name}", score(cases(), deep.join(observed))
        if noise < np.inf:
            yield f"    {name}, folds=None", score(cases(), leaky.join(observed))
            yield f"    {name}, engineered alone", score(cases(), observed)


def trees(backbone: Backbone, train, test, seed: int, options: argparse.Namespace) -> Figures:
    def fitted(**settings) -> PrototypeTree:
        return PrototypeTree(backbone, random_state=seed, **settings).fit(
            train["path"], train["label"]
        )

    def score(model: PrototypeTree) -> float:
        return 100 * model.score(test["path"], test["label"])

    tree = fitted()
    yield "one tree", score(tree)
    yield "  greedy inference", score(tree.set_params(inference="greedy"))
    yield "  prototypes", len(tree.prototypes_)
    yield "  of which on the bird, %", on_the_bird(tree, train)
    if seed > 0:
        return
    shown = tree.transform(pd.concat([train, test])["path"])
    by_parts = CaseClassifier(random_state=seed).fit(shown.loc[train.index], train["label"])
    yield (
        "  CaseClassifier on its parts",
        100 * by_parts.score(shown.loc[test.index], test["label"]),
    )
    yield f"{ENSEMBLE} trees", score(fitted(n_trees=ENSEMBLE))
    yield "one tree, not projected", score(fitted(project=False))
    yield "one tree, the paper's gate", score(fitted(gate="distance"))
    if backbone.has_token:
        yield "one tree, context=0", score(fitted(context=0))


def on_the_bird(tree: PrototypeTree, train: pd.DataFrame) -> float:
    """The share of prototypes whose centre lies in the data set's bounding box."""
    parts = tree.prototypes_.join(train.filter(like="bbox"), on="image")
    across = "0 <= (left + right) / 2 - bbox_x <= bbox_w"
    return 100 * parts.eval(f"{across} and 0 <= (top + bottom) / 2 - bbox_y <= bbox_h").mean()


def speed(backbone: Backbone, train, test, seed: int, options: argparse.Namespace) -> Figures:
    """The bare backbone gets pixels that are ready on its device; ours gets files and no cache."""
    paths = list(train["path"][:: len(train) // options.timed or 1])
    model = AutoModel.from_pretrained(backbone.name).to(backbone.device)
    processor = AutoImageProcessor.from_pretrained(backbone.name, backend="pil")
    pixels = processor([Source(path).picture() for path in paths], return_tensors="pt")
    pixels = pixels["pixel_values"].to(backbone.device)

    @torch.inference_mode()
    def bare(batch_size: int, layout: torch.memory_format) -> float:
        model.to(memory_format=layout)
        batches = [batch.contiguous(memory_format=layout) for batch in pixels.split(batch_size)]
        model(batches[0])
        return len(paths) / seconds(
            lambda: torch.cat([model(b).pooler_output for b in batches]).cpu(), 1
        )

    def ours(images: list[str]) -> float:
        with tempfile.TemporaryDirectory() as cache:
            extractor = DeepFeatures(backbone, cache=cache, verbose=0).fit(test["path"][:8])
            return len(images) / seconds(lambda: extractor.transform(images), 1)

    sizes = (8, 32) if backbone.device.type == "cpu" else (64, 128, 256)
    plain = max(bare(size, torch.contiguous_format) for size in sizes)
    tuned = max(plain, *(bare(size, torch.channels_last) for size in sizes))
    rate = ours(paths)
    yield "bare backbone, images a second", plain
    yield "  at its best memory layout", tuned
    yield "DeepFeatures, images a second", rate
    yield "  as % of the best bare figure", 100 * rate / tuned
    for images in (paths, list(train["path"])):
        yield f"peak MB for {len(images)} images", peak_megabytes(ours, images)
    tree = PrototypeTree(backbone, epochs=1, verbose=0).fit(train["path"], train["label"])  # caches
    tree.set_params(epochs=PrototypeTree().epochs)
    on_cached_maps = seconds(lambda: tree.fit(train["path"], train["label"]), 1)
    yield "seconds for a tree on cached maps", on_cached_maps


def peak_megabytes(work, *arguments) -> float:
    process, done, peak = psutil.Process(os.getpid()), Event(), 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, *arguments)
        running.add_done_callback(lambda _: done.set())
        while not done.wait(0.02):
            peak = max(peak, process.memory_info().rss)
    running.result()
    return peak / 2**20


def main() -> None:
    parts = {part.__name__: part for part in (features, trees, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--backbones", nargs="+", default=BACKBONES)
    parser.add_argument("--folds", type=int, help="cross-validate within the training split")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--per-class", type=int, help="use only this many images of each class")
    parser.add_argument("--timed", type=int, default=200, help="images in each timing")
    options = parser.parse_args()
    for name in options.backbones:
        backbone = Backbone(name)
        for part in options.parts:
            found = defaultdict(list)
            for train, test in splits(options):
                for seed in range(1 if part == "speed" else options.seeds):
                    for row, value in parts[part](backbone, train, test, seed, options):
                        found[row].append(value)
            print(f"\n{name} on {backbone.device}: {part}")
            for row, values in found.items():
                spread = f"  ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else ""
                print(f"{row:40}{np.mean(values):7.1f}{spread}", flush=True)


if __name__ == "__main__":
    main()
