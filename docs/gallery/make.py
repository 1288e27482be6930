"""Regenerate the gallery's pictures by running the code on its page: `python
docs/gallery/make.py`.
"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

GALLERY = Path(__file__).resolve().parent


def shrink(picture: Path, folder: Path = GALLERY) -> None:
    """Half the resolution and a palette keep the repository small."""
    with Image.open(picture) as image:
        small = (
            image.convert("RGB")
            .reduce(2)
            .quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        )
    small.save(folder / picture.name, optimize=True)


def main() -> None:
    page = GALLERY.with_suffix(".md").read_text(encoding="utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        exec(
            "\n".join(
                re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
            ),
            {},
        )
        for picture in Path(folder).glob("*.png"):
            shrink(picture)


if __name__ == "__main__":
    main()
