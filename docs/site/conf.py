"""The docs site: the README, the manual's pages, and a reference from the docstrings."""

from stethos import __version__

project = "Stethos"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
root_doc = "docs/site/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
include_patterns += ["benchmarks/RESULTS.md"]
exclude_patterns = [".*", "build", "src", "tests"]  # only so that they are not searched
html_theme = "furo"
html_show_copyright = False
highlight_language = "text"
default_role = "code"  # so that `name` in a docstring reads as it does in Markdown
myst_heading_anchors = 4
myst_enable_extensions = ["html_image"]
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_class_signature = "separated"
