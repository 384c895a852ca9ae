"""gpuden.lease() in scripts that start themselves again, with the real Lightning and multiprocessing, on CPUs."""

import json

import pytest

pytestmark = pytest.mark.root
HEAD = """
import json, os, gpuden
lease = gpuden.lease(gpus=3, wait=0)

def note(rank):
    with open(f"/tmp/seen-{rank}", "w") as file:
        json.dump([lease.id, lease.gpus, lease.held, os.environ["MASTER_PORT"]], file)
"""
LIGHTNING = """
import pytorch_lightning, torch

class Model(pytorch_lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def _register_sharded_tensor_state_dict_hooks_if_available(self):
        pass  # PyTorch 1.13 cannot import that module under Python 3.11
    def training_step(self, batch):
        note(self.global_rank)
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

if __name__ == "__main__":
    trainer = pytorch_lightning.Trainer(accelerator="cpu", devices=3, strategy="%s", max_steps=2, barebones=True)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(9, 1)))
"""
SPAWN = """
import multiprocessing

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        pool.map(note, range(3))
"""


@pytest.mark.parametrize(
    "script", [LIGHTNING % "ddp", LIGHTNING % "ddp_spawn", SPAWN], ids=["ddp", "ddp_spawn", "spawn"]
)
def test_all_ranks_have_the_first_ones_lease(make_python_host, script):
    host = make_python_host(4)
    host.running("-G 1")
    host.write("/tmp/train.py", HEAD + script)
    host.sh("ln -s /usr/lib/python3/dist-packages/numpy /tmp")  # the one that the system's PyTorch was built for
    job = host.run("env -C /tmp python3 train.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    assert job.returncode == 0, job.err
    seen = [json.loads(host.path(f"/tmp/seen-{rank}").read_text()) for rank in range(3)]
    assert seen[0][1:3] == [[0, 2, 3], True] and seen == [seen[0]] * 3


def test_joblib_divides_a_leases_threads(make_python_host):
    script = """
import importlib, os, gpuden
pool = importlib.import_module("job" + "lib")
gpuden.lease(gpus=2)
print(*pool.Parallel(2)(getattr(pool, "delayed")(os.getenv)("OMP_NUM_THREADS") for _ in range(2)))
"""
    assert make_python_host(4, cpus=4).run(["python3", "-c", script]).out == "1 1\n"
