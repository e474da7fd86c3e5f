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
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
    - gnan_lib.site.sphinx_chapters
    - gnan_lib.site.sphinx_reading
  config:
    html_static_path: [book/_static]
    html_css_files: [study.css]
    html_js_files: [study.js]
    html_context: {default_mode: auto}  # Without one, the theme logs an error on a first visit.
    html_theme_options: {navbar_persistent: []}  # The sidebar has the search box.
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    # Widgets need a kernel, and scripts from the network, so the book shows their still pictures.
    nb_mime_priority_overrides: [[html, application/vnd.jupyter.widget-view+json, null]]
    nb_ipywidgets_js: {}
    html_show_search_summary: false  # excerpts.js gives them, on file:// too.
    autodoc_member_order: bysource
    autodoc_typehints: description
