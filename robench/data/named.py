"""The data sets that have names."""

import zipfile
from dataclasses import replace

from robench.core.registry import register_dataset
from robench.data.dataset import Dataset
from robench.data.download import data_folder, fetch
from robench.data.npz import read_npz
from robench.data.synthetic import generate

NPZ_FOLDER = (
    "https://raw.githubusercontent.com/danielzuegner/gnn-meta-attack/"
    "982d900d05f19f0bd061b8d4988310bd7baa5f91/data"
)
ARXIV_URL = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
SHA256 = {
    "arxiv.zip": "49f85c801589ecdcc52cfaca99693aaea7b8af16a9ac3f41dd85a5f3193fe276",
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


@register_dataset("ogbn-arxiv")
def ogbn_arxiv() -> Dataset:
    """Citations among 169,343 arXiv papers, with their split by year (Hu et al. 2020)."""
    from robench.data.tables.ogb import read_ogb

    for unpacked in (data_folder() / "ogbn_arxiv", data_folder() / "arxiv"):  # by the ogb package, or by hand
        if (unpacked / "raw").is_dir():
            return read_ogb(unpacked)
    with zipfile.ZipFile(fetch(ARXIV_URL, SHA256["arxiv.zip"])) as archive:
        return read_ogb(zipfile.Path(archive, "arxiv/"))
