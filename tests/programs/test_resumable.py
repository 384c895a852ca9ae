"""The recipes of docs/resumable.md, taken from that page."""

import re
import signal
from pathlib import Path

import pytest
from pretend import Submitter, wait_until

pytestmark = pytest.mark.root
PAGE = (Path(__file__).parents[2] / "docs/resumable.md").read_text()
# An epoch has four steps. In the folder "stopped", the first three starts wait for a signal at their sixth.
MODEL = """
import os, signal, torch
from {module} import {base} as Base

class Model(Base):
    steps = 0

    def __init__(self):
        super().__init__()
        layers = torch.nn.Linear(8, 16), torch.nn.Dropout(0.3), torch.nn.Linear(16, 1)
        self.layers = torch.nn.Sequential(*layers)

    def _register_sharded_tensor_state_dict_hooks_if_available(self):
        "Under Python 3.11, PyTorch 1.13 cannot import what Lightning wants for this."

    def forward(self, x, labels):
        self.steps += 1
        stops = sum(name.startswith("stop") for name in os.listdir())
        if self.steps == 6 and stops < 3 and os.getcwd().endswith("stopped"):
            open(f"stop{{stops}}", "w").close()
            signal.pause()
        return {{"loss": ((self.layers(x) - labels) ** 2).mean()}}

    def training_step(self, batch, _):
        return self(**batch)["loss"]

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

torch.manual_seed(1)
model = Model()
data = [{{"x": x, "labels": x.sum(0, keepdim=True)}} for x in torch.randn(128, 8)]
"""
EVALUATE = """
import torch
ours, theirs = (torch.load(f"/tmp/{folder}/final.pt") for folder in ("stopped", "whole"))
with open("/tmp/evaluated", "a") as file:
    print(len(ours) == 4 and all(torch.equal(ours[name], theirs[name]) for name in theirs), file=file)
"""


@pytest.mark.parametrize("library", ["PyTorch", "Lightning", "Hugging Face's Trainer"])
def test_a_training_that_is_stopped_three_times_ends_with_the_same_weights(make_python_host, library):
    me = Submitter(make_python_host(0, cpus=2))
    recipe = re.search(rf"(?ms)^### {library}$.*?^```python\n(.*?)^```", PAGE)[1]
    module, base = ("pytorch_lightning", "LightningModule") if library == "Lightning" else ("torch.nn", "Module")
    me.host.write("/tmp/train.py", MODEL.format(module=module, base=base) + recipe)

    def submit(folder, options):
        return me.host.sh(f"mkdir /tmp/{folder}; cd /tmp/{folder}; gpuden submit {options} python3 ../train.py").out

    whole = submit("whole", "")
    assert me.wait(whole) == 0, me.log(whole)
    job = submit("stopped", "--resumable -t 30s --grace 20s").strip()
    evaluation = me.id_from(f"submit --after {job} python3 -c", [EVALUATE])
    for stop, first_signal in ((1, signal.SIGTERM), (2, signal.SIGKILL)):
        wait_until(me.host.path(f"/tmp/stopped/stop{stop}").exists)
        me.host.reboot(first_signal)
        me.gpuden("jobs")
    assert me.wait(evaluation) == 0, me.log(job) + me.log(evaluation)
    assert me.lines("evaluated") == ["True"] and me.job(job)["restarts"] >= 3
    assert "timed out" in me.log(job)
