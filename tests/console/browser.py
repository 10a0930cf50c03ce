"""One Chromium for all of a process's tests, whose windows are used again."""

import asyncio
from contextlib import contextmanager

from tests.support import needs

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Otherwise a window starts a new process for each test's service.
ONE_RENDERER = ["--disable-site-isolation-trials", "--renderer-process-limit=1"]
DESKTOP = {"width": 1280, "height": 720}

# A new button takes no click for 0.6 s. Polls keep their pace, since each costs CPU time.
HURRY = """{
  const wait = setTimeout;
  window.setTimeout = (work, ms, ...rest) => wait(work, ms < 1000 ? ms / 6 : ms, ...rest);
}"""


class Browser:
    """Playwright marks its event loop as running in this thread, which only `in_use` may see."""

    def __init__(self):
        playwright, program = needs.module("playwright.sync_api"), needs.chromium()
        playwright.expect.set_options(timeout=20_000)
        self._driver = playwright.sync_playwright().start()
        self._loop = asyncio.get_running_loop()
        self._idle, self._taken, self.faults = {}, [], []
        with self.in_use():
            self._chromium = self._driver.chromium.launch(
                executable_path=program, args=QUIET + ONE_RENDERER
            )

    @contextmanager
    def in_use(self):
        asyncio._set_running_loop(self._loop)
        try:
            yield
        finally:
            asyncio._set_running_loop(None)

    def window(self, java_script_enabled=True, hurried=True, viewport=DESKTOP):
        """A page with no cookies, in a context of its own."""
        kind = java_script_enabled, hurried and java_script_enabled
        page = self._idle[kind].pop() if self._idle.get(kind) else self._open(*kind)
        self._taken.append((kind, page))
        if page.viewport_size != viewport:
            page.set_viewport_size(viewport)
        return page

    def _open(self, has_script, is_hurried):
        context = self._chromium.new_context(
            java_script_enabled=has_script, reduced_motion="reduce"
        )
        if is_hurried:
            context.add_init_script(HURRY)
        context.on("weberror", lambda error: self.faults.append(error.error.message))
        context.on("console", self._note)
        return context.new_page()

    def _note(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def release(self):
        """Empty the windows that were taken, and return the faults that they saw."""
        taken, self._taken = self._taken, []
        for kind, page in taken:
            for each in page.context.pages:
                # Leaving a page while its script does so too can hang.
                each.locator("[aria-busy]").first.wait_for(state="detached")
                each.wait_for_load_state()
                if each is not page:
                    each.close()
            page.unroute_all()
            page.goto("about:blank")
            page.context.clear_cookies()
            self._idle.setdefault(kind, []).append(page)
        faults, self.faults = self.faults, []
        return faults

    def close(self):
        with self.in_use():
            self._chromium.close()
            self._driver.stop()
