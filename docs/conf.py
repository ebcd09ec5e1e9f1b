"""The site: the README as its first page, and the pages that its manual lists, in that order."""

import re
import shutil
from pathlib import Path

from simlearn.base.release import release as installed_release

project = "simlearn"
release = installed_release()
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
smartquotes = False  # quoted values are meant to be typed

html_theme = "furo"
html_title = f"simlearn {release}"
html_copy_source = False
html_show_copyright = False


def add_navigation(app, name, source):
    """Turn each part of the README's manual into a part of the sidebar."""
    if name != root_doc:
        return
    manual = source[0].partition("\n## Manual\n")[2]
    for part in manual.split("\n### ")[1:]:
        caption = part.partition("\n")[0]
        pages = "\n".join(re.findall(r"\]\(([\w/]+)\.md\)", part))
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{pages}\n```\n"


def add_index(app, error):
    """Browsers and web servers look for index.html."""
    if error is None:
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index)
