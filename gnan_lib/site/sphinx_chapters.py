"""A Sphinx extension that turns a notebook's order and links into a page's, with no kernel."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from gnan_lib.site import links


def _answer_first(app: Sphinx, tree: nodes.document) -> None:
    """Move the parameters down to "Rerun it", or to the first unfolded code, which may use them."""
    cells = [node for node in tree.findall(nodes.container) if "cell" in node["classes"]]
    for index, cell in enumerate(cells):
        if "tag_parameters" not in cell["classes"]:
            continue
        cell.parent.remove(cell)
        unfolded = [
            later for later in cells[index + 1 :] if "tag_hide-input" not in later["classes"]
        ]
        rerun = [part for part in tree.findall(nodes.section) if "rerun-it" in part["ids"]]
        if unfolded:
            unfolded[0].parent.insert(unfolded[0].parent.index(unfolded[0]), cell)
        else:
            lead = nodes.paragraph(text="The parameters of this page, which you can change:")
            last = (rerun or list(tree.findall(nodes.section)))[-1]
            last += [lead, cell]


def _link_pages(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    if page.startswith("notebooks/"):
        context["body"] = links.to_pages(context["body"], app.env.found_docs)


def setup(app: Sphinx) -> dict[str, bool]:
    # Jupyter Book always loads Thebe, which needs a remote kernel and declares its constants twice.
    for listener in [each for listeners in app.events.listeners.values() for each in listeners]:
        if getattr(listener.handler, "__name__", "") in ("init_thebe_core", "update_thebe_context"):
            app.disconnect(listener.id)
    app.connect("doctree-read", _answer_first)
    app.connect("html-page-context", _link_pages)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
