"""A figure that shows itself in a notebook."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """Jupyter draws a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
