"""Figures that are redrawn in a notebook."""

import nbclient
import nbformat

LIVE = """
from d2l_softmax import book as d2l
animator = d2l.Animator(xlabel="\\U00013000", legend=["\\U00013001"])
for epoch in range(4):
    animator.board.live.due = min(animator.board.live.due, 1)  # so that each point is drawn
    animator.add(epoch, [epoch])
"""


def test_missing_glyphs_get_one_notice(monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(LIVE)])
    [cell] = nbclient.execute(notebook).cells
    said = "".join(output.get("text", "") for output in cell.outputs)
    assert said.count("shows as boxes") == 1 and "Glyph" not in said
