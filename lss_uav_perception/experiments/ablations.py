"""The CSAFF paper's Tables 3 and 4 and Figs. 7-9, on its simulated flocks and on real tracks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.random import Generator
from sklearn.manifold import TSNE
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, f1_score, recall_score

from lss_uav_perception.experiments.flocks import flock_samples
from lss_uav_perception.experiments.tables import table
from lss_uav_perception.networks.csaff import WHOLE, Csaff, Parts
from lss_uav_perception.records import CLASSES, CLUTTER, Array
from lss_uav_perception.training.course import Course
from lss_uav_perception.training.csaff import predict, train_csaff
from lss_uav_perception.training.feeding import Batches
from lss_uav_perception.training.glimpses import Film
from lss_uav_perception.training.samples import Sampler, moments_of
from lss_uav_perception.training.trainer import Recipe

SEEDS, BATCH = 3, 64
VARIANTS = {
    "image alone": Parts(motion=False, sam=False, ffm=False),
    "motion alone": Parts(image=False, sam=False, ffm=False),
    "neither module": Parts(sam=False, ffm=False),
    "without SAM": Parts(sam=False),
    "without FFM": Parts(ffm=False),
    "full": WHOLE,
}


def _plot(path: Path, classes: Array, answers: dict[str, tuple[Array, Array]]) -> None:
    figure, (probabilities, embeddings) = Figure(figsize=(15, 4.8), layout="constrained"), answers["full"]
    confusion, roc, scatter = figure.subplots(1, 3)
    names, said = np.array(CLASSES), probabilities[:, :CLUTTER].argmax(1)
    ConfusionMatrixDisplay.from_predictions(names[classes], names[said], normalize="true", ax=confusion, colorbar=False)
    for name, (probabilities, _) in answers.items():
        RocCurveDisplay.from_predictions(classes == 0, probabilities[:, 0], name=name, ax=roc)
    roc.set(xlabel="share of the others called drones", ylabel="share of the drones")
    rows = np.random.default_rng(0).permutation(len(classes))[:1200]
    points = TSNE(random_state=0, perplexity=min(30, len(rows) / 4)).fit_transform(embeddings[rows])
    for label in np.unique(classes):
        scatter.scatter(*points[classes[rows] == label].T, 6, label=CLASSES[label])
    scatter.set(title="t-SNE of the fused embedding", xticks=(), yticks=())
    scatter.legend()
    figure.suptitle(path.stem)
    figure.savefig(path)


def _ablate(course: Course, title: str, batches: Batches, test: Sequence[Array], steps: int) -> str:
    """Every variant learns from the same batches."""
    *inputs, classes = test
    scores: dict[str, list[tuple[float, ...]]] = {name: [] for name in VARIANTS}
    answers = {}
    for seed in range(SEEDS):
        recipe = Recipe("csaff", steps=steps, batch=BATCH, seed=seed)
        made = list(course.fed(batches, recipe))
        for name, parts in VARIANTS.items():
            torch.manual_seed(seed)
            network = Csaff("edge", parts=parts)
            train_csaff(network, made, recipe, course.device, course.progress)
            answers[name] = predict(network, *inputs)
            said, present = answers[name][0][:, :CLUTTER].argmax(1), np.unique(classes)
            recalls = recall_score(classes, said, labels=(0, 1), average=None, zero_division=0)
            scores[name].append(
                ((said == classes).mean(), f1_score(classes, said, labels=present, average="macro"), recalls.mean())
            )
    _plot(course.out / f"{title}.png", classes, answers)
    rows = [
        (name, *(f"{np.mean(m):.3f} ± {np.std(m):.3f}" for m in zip(*runs, strict=True)))
        for name, runs in scores.items()
    ]
    return table(
        f"Ablations on {title}: single looks, {SEEDS} seeds, {steps} steps",
        ("", "accuracy", "macro F1", "drone vs bird"),
        rows,
    )


def on_flocks(course: Course, steps: int, share: float) -> str:
    (chips, sequences, classes), test = flock_samples(share)

    def batches(rng: Generator, count: int) -> tuple[Array, Array, Array]:
        rows = rng.integers(len(classes), size=count)
        return chips[rows][..., :: rng.choice((1, -1))].copy(), sequences[rows], np.eye(CLUTTER + 1)[classes[rows]]

    return _ablate(course, "simulated flocks", batches, test, steps)


def on_tracks(course: Course, held_out: list[Film], steps: int) -> str:
    moments = moments_of(held_out)
    chips, sequences = map(np.stack, zip(*(moment.inputs() for moment in moments), strict=True))
    test = chips, sequences, np.array([moment.label for moment in moments])
    return _ablate(course, "real tracks", Sampler(course.films()).batch, test, steps)
