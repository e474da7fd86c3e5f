title: Global attention, reproduced
author: The gnan-lib contributors
copyright: "2027"
only_build_toc_files: true

execute:
  execute_notebooks: "off"  # `gnan book` executes them first, with papermill.
  stderr_output: remove     # Progress messages, not results.

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

html:
  home_page_in_navbar: true

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    html_static_path: [book/_static]
    html_css_files: [study.css]
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    autodoc_member_order: bysource
    autodoc_typehints: description
