"""status --watch and the progress bar, in a real tmux."""

import pytest
from pretend import BOB, wait_until


class Tmux:
    def __init__(self, host, columns, locale="C.UTF-8"):
        self.host, self.env = host, {"LANG": locale, "SHELL": "/bin/sh"}
        self.call("new-session", "-d", "-x", columns, "-y", 24, "PS1='$ ' bash --norc")
        self.wait_for("$")

    def call(self, *words):
        result = self.host.run(["tmux", "-u", "-f", "/dev/null", *words], env=self.env)
        assert result.returncode == 0, result.err
        return result.out

    def type(self, line):
        self.call("send-keys", line, "Enter")

    def wait_for(self, *texts):
        """The screen's lines, once it shows all of these."""
        return wait_until(lambda: all(text in (self.screen()) for text in texts) and self.screen()).splitlines()

    def screen(self):
        return self.call("capture-pane", "-p", "-J")

    def in_full_screen(self):
        return self.call("display-message", "-p", "#{alternate_on}#{cursor_flag}").strip() != "01"


@pytest.mark.parametrize(("columns", "other"), [(80, 200), (200, 80)])
@pytest.mark.root
def test_watch_follows_the_host_and_the_window(host, columns, other):
    host.change(0, load=100, used_mib=12288)
    host.change(3, computing="1")
    host.start(["gpuden", "run", "-n", "\x1b[2J" + "long " * 39, "which-gpus", "--hold"]).started()
    tmux = Tmux(host, columns)
    tmux.type("gpuden status --watch")
    for width in (columns, other):
        tmux.call("resize-window", "-x", width, "-y", 24)
        bar = "█" * (6 if width == 80 else 18)
        screen = tmux.wait_for(f"  {bar} 100%  {bar}  12G", "?[2Jlong", "GPU 3 is used outside gpuden")
        assert max(len(line.rstrip()) for line in screen) == width
    host.change(0, load=50)
    host.queued("-G 0", user=BOB)
    tmux.wait_for("█▅", "waiting 1")
    tmux.call("resize-window", "-x", 30, "-y", 5)
    tmux.wait_for("more lines")


@pytest.mark.parametrize("keys", [["q"], ["C-c"], ["C-z"], ["C-z", "fg", "q"]])
def test_watch_restores_the_terminal(host, keys):
    tmux = Tmux(host, 80, locale="C")
    # From sh, since bash would repair the modes itself.
    tmux.type("PS1='$ ' exec sh -i")
    tmux.type("stty -g >/tmp/before; gpuden status --watch")
    for key in keys:
        if key == "fg":
            tmux.type("fg")
            continue
        assert tmux.wait_for("q quits", "------") and tmux.in_full_screen() and tmux.screen().isascii()
        tmux.call("send-keys", key)
        wait_until(lambda: not tmux.in_full_screen())
    tmux.type("stty -g | cmp - /tmp/before && echo same-$?")
    tmux.wait_for("same-0")


def test_watch_needs_a_terminal(host):
    assert host.run("gpuden status --watch").returncode == 2


@pytest.mark.parametrize("columns", [80, 200])
def test_the_progress_bar(make_host, columns):
    host = make_host(1)
    host.write("/tmp/list", "true\nfalse\nsleep 999\ntrue\n")
    tmux = Tmux(host, columns)
    tmux.type("gpuden each /tmp/list")
    screen = [line.rstrip() for line in tmux.wait_for("2/4, 1 running, 1 failed, about") if line.strip()]
    assert len(screen) == 4 and "side by side" in screen[1] and screen[2].endswith("/4: line 2: exit 1")
    assert abs(screen[3].count("█") - screen[3].count("░")) <= 1 and screen[3].count("█") >= columns // 8
    tmux.call("send-keys", "C-c")
    assert "█" not in "".join(tmux.wait_for("1 succeeded, 1 failed, 2 not finished"))
    assert host.names() == set()
