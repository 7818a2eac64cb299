"""The page in real Chromium, and what it shows there."""

import base64
import io
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)
_VIEW = "[...Bokeh.index].find((view) => plot.contains(view.el))"


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, *flags])


class Chart:
    """Positions are shares of the plotting area, from its bottom left corner."""

    def __init__(self, page, name):
        self._page, self.plot = page, page.locator(f".plot[aria-label='{name}']")
        self.readout = self.plot.locator("..").locator("output")
        self.settle()

    def settle(self):
        page = self._page
        is_drawn = f"(plot) => !plot.ariaBusy && {_VIEW}?.has_finished()"
        page.wait_for_function(is_drawn, arg=self.plot.element_handle(), polling=50)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def ask(self, expression):
        """`view` is Bokeh's view of this chart."""
        return self.plot.evaluate(f"(plot) => {{ const view = {_VIEW}; return {expression}; }}")

    def frame(self):
        return self.ask("['left', 'top', 'width', 'height'].map((side) => view.frame.bbox[side])")

    def pixels(self, margins=False):
        """Its canvas, as (rows from the top, columns, RGBA). The first row and column are half covered."""
        self.settle()
        png = base64.b64decode(self.ask("view.canvas_view.primary.canvas.toDataURL()").partition(",")[2])
        image, (left, top, width, height) = np.array(Image.open(io.BytesIO(png)).convert("RGBA"), int), self.frame()
        return image if margins else image[top + 1 : top + height, left + 1 : left + width]

    def drawn(self):
        """Where it is solid, and not the hatching of what was not measured: (rows from the top, columns)."""
        pixels = self.pixels()
        return (pixels[..., 3] == 255) & (np.ptp(pixels[..., :3], axis=-1) > 15)

    def labels(self, side):
        """Of the axis "left" or "below"."""
        axis = f"view.model.{side}[0]"
        found = self.ask(f"{axis}.formatter.doFormat({axis}.ticker.get_ticks().major)")
        return [label.strip("\u2068\u2069") for label in found]

    def span(self, axis="x"):
        return self.ask(f"view.model.{axis}_range.end - view.model.{axis}_range.start")

    def place(self, x, y):
        """On the screen."""
        self.plot.scroll_into_view_if_needed()
        corner, (left, top, width, height) = self.plot.bounding_box(), self.frame()
        return corner["x"] + left + x * width, corner["y"] + top + (1 - y) * height

    def read(self, x, y=0.5):
        self._page.mouse.move(*self.place(x, y))
        return self.readout.text_content().replace("\u2068", "").replace("\u2069", "")


def runs_of(mask):
    """The start and end of each run of true values, as shares of its length."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2) / len(mask)


def column(page, table, label):
    """The visible texts under a heading."""
    number = page.locator(f"#{table} th").all_text_contents().index(label) + 1
    cells = f"#{table} td:nth-child({number})" + " bdi" * (number == 1)
    return page.eval_on_selector_all(cells, "(all) => all.filter((e) => e.checkVisibility()).map((e) => e.textContent)")


def fits(page):
    """Whether nothing needs scrolling sideways."""
    return page.eval_on_selector_all("html, .scroll", "(all) => all.every((e) => e.scrollWidth <= e.clientWidth)")
