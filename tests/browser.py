"""Opens a page in Chromium, and measures what is drawn."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
NAMES = ["<script>alert(1)</script>", "=1+1", "../x", "a_b%", "喜び", "</svg><img src=x>"]
_TOOLS = """const all = selector => [...document.querySelectorAll(selector)];
const box = element => element.getBoundingClientRect();
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const inside = (a, b) =>
  a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
"""


def measure(page, probe, folder):
    """The probe runs in a copy of the page, and replaces its body with JSON."""
    page = page.replace("</body>", f"<script>{_TOOLS}{probe}</script>")
    (folder / "report.html").write_text(page, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync window-size=1300,900 dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'own'}"]
    line.append((folder / "report.html").as_uri())
    dom = subprocess.run(line, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
