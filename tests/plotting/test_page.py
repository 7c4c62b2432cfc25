import html
import json
import os
import re
import shutil
import subprocess

import pytest

from gsquare import Edge, Graph

NAMES = ["</script><b>x</b>", "<!-- @@ &amp;", '"年齢" $a$', "alone"]
GRAPH = Graph(
    NAMES,
    "cpdag",
    [Edge(*NAMES[:2], -1, 1, sign=-1, frequency=0.9, forward=0.5), Edge(*NAMES[1:3], -1, -1)],
)
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --window-size=1200,800 --dump-dom"""
# Clicks whatever is on the screen at the middle of a part, and notes what the page then shows.
VISIT = """<script>
const seen = { bold: document.querySelectorAll("b").length };
const state = () => [byId("title").textContent, byId("text").textContent,
  [...document.querySelectorAll(".dim")].map(part => part.id)];
for (const id of ["node-0", "edge-0"]) {
  const box = byId(id).getBoundingClientRect();
  document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
    .dispatchEvent(new MouseEvent("click", { bubbles: true }));
  seen[id] = state();
}
svg.dispatchEvent(new WheelEvent("wheel", { deltaY: -1 }));
seen.zoomed = svg.getAttribute("viewBox") !== whole;
byId("find").value = "3";
byId("find").dispatchEvent(new Event("change"));
seen.found = state();
byId("reset").click();
seen.reset = state();
document.title = JSON.stringify(seen);
</script>"""


def test_the_page_loads_nothing_and_names_stay_text():
    page = GRAPH.to_html(tiers={"<b>first</b>": NAMES[:1]})
    assert "<b>" not in page
    assert "<!--" not in page
    assert not re.search(r"(src|href)=\"[^#]", page)


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_nodes_are_picked_and_edges_explained_in_a_browser(tmp_path):
    path = tmp_path / "graph.html"
    path.write_text(GRAPH.to_html() + VISIT, "utf-8")
    command = [BROWSER, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))
    assert seen["bold"] == 0
    title, _, dimmed = seen["node-0"]
    assert title == NAMES[0]
    assert set(dimmed) == {"edge-1", "node-2", "node-2-label", "node-3", "node-3-label"}
    assert "50% of resamples" in seen["edge-0"][1]
    assert GRAPH.explain(*NAMES[:2]) in seen["edge-0"][1]
    assert seen["zoomed"]
    assert seen["found"][0] == "alone"
    assert seen["reset"][2] == []
