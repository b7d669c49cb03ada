"""The web page with much to show, over the same page with little."""

import shutil
from contextlib import ExitStack
from functools import partial

from playwright.sync_api import sync_playwright

from benchmarks.measuring import judge, show, take_turns, timed
from tests.browser.support import QUIET
from tests.catalogue import stock
from tests.support import XOR, ServerProcess

SIZES = {"few": (10, 10, 100), "many": (1000, 10_000, 10_000)}  # models, jobs and epochs
LONGEST_TASK = """
window.longest = 0;
new PerformanceObserver((list) => { for (const task of list.getEntries()) longest = Math.max(longest, task.duration); })
    .observe({type: "longtask"});
"""


def page(scratch):
    with ExitStack() as stack:
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET
        )
        (tab := browser.new_page()).add_init_script(LONGEST_TASK)
        views, longest = {"models": {}, "jobs": {}, "a job's curves": {}}, [0]

        def visit(url, selector):
            tab.goto("about:blank")
            seconds = timed(lambda: (tab.goto(url), tab.wait_for_selector(selector, state="attached")))
            longest.append(tab.evaluate("longest"))
            return seconds

        for size, (models, jobs, epochs) in SIZES.items():
            stock(scratch / size, models, jobs)
            server = stack.enter_context(ServerProcess(scratch / size))
            (job := server.client().train("xor", *XOR, hidden=[4], epochs=epochs)).wait()
            views["models"][size] = partial(visit, server.url, "article")
            views["jobs"][size] = partial(visit, f"{server.url}/#/jobs", "tbody a")
            drawn = f"text=Loss over {epochs:,} epochs"
            views["a job's curves"][size] = partial(visit, f"{server.url}/#/jobs/{job.id}", drawn)
        for name, visits in views.items():
            show(f"Opening {name}", seconds := take_turns(visits), "seconds")
            judge("with many over few", seconds["many"] / seconds["few"])
        print(f"\nThe page's longest pause, if over 50 ms: {max(longest):.0f} ms")
