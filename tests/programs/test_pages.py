"""The two web pages in a real Chromium. With --pictures DIR, it leaves screenshots there."""

import base64
import json
import os
import random
import time
from pathlib import Path

import pytest
from pretend import ALICE, BOB, CAROL, ROOT, Card
from pretend.process import read_until
from test_lab import HONEST, answering, set_up
from test_report import lines

pytestmark = pytest.mark.root
HOSTILE = '</p><img src="//x/y" onerror="document.title=1"><script>document.title=1</script>' + "w" * 90
FACTS = """({text: document.body.innerText, title: document.title,
    foreign: document.querySelectorAll("script, img, link, iframe, [src], [href]").length,
    overflows: document.documentElement.scrollWidth > innerWidth, width: innerWidth,
    light: [getComputedStyle(document.body).backgroundColor, getComputedStyle(document.body).color].map(
        colour => +colour.match(/\\d+/)[0] > 128)})"""


class Browser:
    """Driven by its DevTools protocol, over a pair of pipes."""

    def __init__(self, host):
        self.host, self.session, self.calls = host, {}, 0
        options = "--headless --no-sandbox --hide-scrollbars --remote-debugging-pipe"
        command = f"exec chromium {options} 3<&0 4>&1 >/tmp/chromium.log 2>&1"
        self.process = host.start(["sh", "-c", command], user=ROOT, env={"HOME": "/var/tmp", "LD_LIBRARY_PATH": ""})
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")

    def await_message(self, **wanted):
        while (
            not wanted.items() <= (message := json.loads(read_until(self.process.stdout.fileno(), "\0")[:-1])).items()
        ):
            pass
        return message

    def call(self, method, **params):
        self.calls += 1
        os.write(
            self.process.stdin.fileno(),
            json.dumps({"id": self.calls, "method": method, "params": params} | self.session).encode() + b"\0",
        )
        return self.await_message(id=self.calls)["result"]

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def check(self, name, page, pictures):
        """Returns the page's text."""
        self.host.write(f"/tmp/{name}.html", page)
        self.call("Page.navigate", url=f"file:///tmp/{name}.html")
        self.await_message(method="Page.loadEventFired")
        for scheme, width in (("light", 1200), ("dark", 1200), ("light", 360), ("dark", 360)):
            self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
            self.call(
                "Emulation.setDeviceMetricsOverride", width=width, height=500, deviceScaleFactor=1, mobile=width < 400
            )
            facts = self.evaluate(FACTS)
            assert (facts["foreign"], facts["overflows"], facts["width"]) == (0, False, width)
            assert facts["title"].startswith("GPU") and facts["light"] == [scheme == "light", scheme == "dark"]
            if pictures:
                picture = self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"]
                Path(pictures, f"{name}-{scheme}-{width}.png").write_bytes(base64.b64decode(picture))
        return facts["text"]


def test_the_status_page(make_host, request):
    host = make_host([Card() for _ in range(4)])
    python = "python3 -c 'print(flush=True); input()'"
    host.start(f"gpuden run -G 0,1 -t 8h -n 'ablation 3' {python}").line()
    host.start(f"gpuden run -G 2 --share 12G {python}", user=BOB).line()
    host.start(f"gpuden run -G 2 --share 6G -n evaluation {python}", user=CAROL).line()
    host.start(f"gpuden run -g 2 -t 2h -n baseline {python}", user=BOB).says("waiting")
    for index, load, used in ((0, 98, 37000), (1, 96, 36500), (2, 41, 11000)):
        host.change(index, load=load, used_mib=used)
    host.change(3, computing=host.inside(host.start("cat", user=CAROL).pid), load=63, used_mib=20000)
    other = make_host([Card(model="NVIDIA RTX A6000", memory_mib=49140) for _ in range(4)])
    other.run("gpuden reserve -t 3h -n 'figures for Friday'", user=ALICE)
    other.change(0, used_mib=5000)
    answering(host, "node2", other.run("gpuden status --json").out)
    set_up(host, node1=HONEST, node3="echo 'ssh: connect to host node3 port 22: No route to host' >&2; exit 255")
    browser, pictures = Browser(host), request.config.getoption("--pictures")
    text = browser.check("status", host.run("gpuden status --html --hosts node1,node2,node3").out, pictures)
    assert all(words in text for words in ("3 GPUs on node2", "ablation 3", "outside gpuden", "baseline", "No route"))

    other.start(["gpuden", "run", "-n", HOSTILE, "which-gpus", "--hold"]).started()
    assert HOSTILE in browser.check("hostile", other.run("gpuden status --html").out, pictures)


def test_the_report_page(host, request):
    dice, jobs = random.Random(1), []
    for gpu in range(4):
        start = time.time() - 28 * 86400
        while (start := start + dice.expovariate(1 / 20_000)) < time.time() - 90_000:
            ran, user = dice.uniform(600, 80_000), dice.choice([ALICE, ALICE, BOB, BOB, CAROL, 2004])
            jobs.append({"uid": user, "gpus": [gpu], "started": start, "ran": ran, "waited": dice.expovariate(1 / 900)})
            jobs[-1] |= {"watched": ran, "idle": ran / 10}
            start += ran
    browser, pictures = Browser(host), request.config.getoption("--pictures")
    text = browser.check("report", host.run("gpuden report --html -", given=lines(*jobs)).out, pictures)
    hours = sum(job["ran"] for job in jobs) / 3600
    assert text.split()[5:10] == [f"{hours:.1f}", "GPU-hours", "leased", f"{hours / 10:.1f}", "of"]
    assert f"user4\t{sum(job['ran'] for job in jobs if job['uid'] == 2004) / 3600:.1f}\t" in text
    tallest = """Math.max(...[...document.querySelector('.bars').children].map(
        bar => [...bar.children].reduce((sum, part) => sum + parseFloat(part.style.height), 0)))"""
    assert browser.evaluate(tallest) == pytest.approx(100, abs=0.5)

    hostile = lines(jobs[0] | {"host": "<img src=x>"})
    assert "<img src=x> 0" in browser.check(
        "year", host.run("gpuden report --html --days 365 -", given=hostile).out, pictures
    )
    assert "No job" in browser.check("empty", host.run("gpuden report --html -").out, pictures)
