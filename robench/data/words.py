"""How people spell the parts of a split."""

SPLIT_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
IN_NO_SPLIT = ("", "-", "none", "na", "n/a", "nan", "null", "unused", "unlabelled", "unlabeled")
