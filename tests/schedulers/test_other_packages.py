"""gpuden beside the real programs that it speaks of or to. They are unpacked with the schedulers."""

import json
import re
from pathlib import Path

import pytest
from clusters import Cluster
from pretend import ROOT, Card
from test_doctor import findings
from test_report import busy_metrics
from test_watchdog import CONFIGURATIONS, GTX_650, workstation

pytestmark = pytest.mark.root


def driver_by_xorg(host):
    """The driver that the real X server loads for the configured screen. It then stops, for lack of hardware."""
    host.run(
        "/usr/lib/xorg/Xorg :9 -logfile /tmp/x.log -nolisten tcp -nolisten local -novtswitch -sharevts -keeptty",
        user=ROOT,
    )
    log = host.path("/tmp/x.log").read_text()
    assert "Parse error" not in log and "Using config file" in log
    return re.search(r'LoadModule: "(nvidia|modesetting)"', log)[1] if "-->Device" in log else None


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_xorg_reads_each_configuration_as_we_do(make_host, name):
    conf, on_nvidia = CONFIGURATIONS[name]
    host = workstation(make_host, [Card(**GTX_650)], conf, server=None, overlay=Cluster.overlay)
    assert driver_by_xorg(host) == ("nvidia" if on_nvidia else "modesetting")


def test_xorg_takes_the_configuration_that_we_suggest(make_host):
    host = workstation(make_host, [Card(**GTX_650)], overlay=Cluster.overlay)
    advice = findings(host)["display-watchdog"]["fix"]["admin"]
    host.write("/etc/X11/xorg.conf", "\n".join(line for line in advice.splitlines() if line.startswith(" ")) + "\n")
    assert driver_by_xorg(host) == "modesetting"
    assert "display-watchdog" not in findings(host)


def test_the_real_icd_loader_with_a_dangling_file(make_host):
    host = make_host(1, overlay=Cluster.overlay)
    host.write("/etc/OpenCL/vendors/gone.icd", "/opt/gone/libamdocl64.so\n")
    assert "gone.icd" in findings(host)["opencl-dangling-icd"]["evidence"][0]
    assert "opencl-no-platform" in host.sh("clinfo | gpuden explain").out


def test_the_toolkits_real_stub(make_host):
    stub = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
    if not stub.exists():
        pytest.skip("needs the CUDA toolkit")
    host = make_host(1)
    host.write("/mnt/bin/libcuda.so.1", stub.read_bytes())
    assert findings(host)["stub-libcuda"]["severity"] == "error"


def test_promtool_accepts_the_metrics(make_host):
    host = make_host(4, overlay=Cluster.overlay)
    text = busy_metrics(host)
    checked = host.run("promtool check metrics", given=text)
    assert (checked.returncode, checked.out, checked.err) == (0, "", "")
    assert host.run("promtool check metrics", given=text.replace('\\"', '"')).returncode != 0


def test_the_grafana_dashboard_asks_valid_questions_of_metrics_that_exist(make_host):
    host = make_host(4, overlay=Cluster.overlay)
    panels = json.loads((Path(__file__).parents[2] / "packaging/grafana.json").read_text())["panels"]
    queries = [target["expr"].replace("$host", ".*") for panel in panels for target in panel["targets"]]
    assert set(re.findall(r"gpuden_\w+", " ".join(queries))) <= set(re.findall(r"gpuden_\w+", busy_metrics(host)))
    rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    host.write("/tmp/rules.yml", json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"SUCCESS: {len(panels)} rules" in host.run("promtool check rules /tmp/rules.yml").out
