"""The data sets that have names."""

from dataclasses import replace

from robench.core.registry import register_dataset
from robench.data.dataset import Dataset
from robench.data.download import fetch
from robench.data.npz import read_npz
from robench.data.synthetic import generate

NPZ_FOLDER = (
    "https://raw.githubusercontent.com/danielzuegner/gnn-meta-attack/"
    "982d900d05f19f0bd061b8d4988310bd7baa5f91/data"
)
SHA256 = {
    "cora_ml.npz": "ffbe4e64857dc6bf38f1877e4312559a064df84b59d0f32f938717de5d5af0fd",
    "citeseer.npz": "36e9a5bbe84eaa0c3c6b226f8b27450bb79246a5df22c375b3bacddb856efa8e",
    "polblogs.npz": "cd0983c2b1caa3bbe2703a4e316f97bb1dccd33f98800d3d8e4bbe51cc86941b",
}


def _published(file: str) -> Dataset:
    return read_npz(fetch(f"{NPZ_FOLDER}/{file}", SHA256[file]))


@register_dataset("synthetic")
def synthetic(
    nodes: int = 3000,
    links: int | None = None,
    classes: int = 7,
    features: int | None = None,
    homophily: float = 0.79,
    reciprocity: float = 0.06,
    seed: int = 0,
) -> Dataset:
    """A generated citation graph like Cora-ML, of any size, with no download.

    `links` and `features` grow with `nodes` unless they are given.
    """
    return generate(nodes, links, classes, features, homophily, reciprocity, seed)


@register_dataset("cora-ml")
def cora_ml() -> Dataset:
    """Citations among 2,995 machine-learning papers (McCallum et al. 2000; Bojchevski and Günnemann 2018)."""
    return replace(_published("cora_ml.npz"), preferred_split="per-class")


@register_dataset("citeseer")
def citeseer() -> Dataset:
    """Citations among 3,312 computer-science papers (Sen et al. 2008)."""
    return replace(_published("citeseer.npz"), preferred_split="per-class")


@register_dataset("polblogs")
def polblogs() -> Dataset:
    """Hyperlinks among 1,490 political blogs, without features (Adamic and Glance 2005)."""
    return _published("polblogs.npz")
