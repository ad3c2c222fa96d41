"""Build with ``python run.py docs``."""

import meanshift_fast

project, release = "meanshift_fast", meanshift_fast.__version__
html_theme, html_title, html_show_copyright = "furo", project, False
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "matplotlib.sphinxext.plot_directive"]

html_static_path, html_css_files = ["static"], ["wrap.css"]

default_role = "py:obj"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
plot_include_source = True
plot_formats = [("png", 100)]
plot_html_show_formats = plot_html_show_source_link = False
