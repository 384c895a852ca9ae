"""Unchanged jobs under real schedulers. `scripts/test --schedulers` fetches those and runs these."""

import json

import pytest
from clusters import Condor, GridEngine, Slurm
from pretend import ALICE, BOB, Card

pytestmark = pytest.mark.root
STALE = {"CUDA_VISIBLE_DEVICES": "0,1,2"}


@pytest.fixture
def start(make_host):
    def start_cluster(kind):
        cards = [Card(model="TITAN V"), Card(speed=2), Card(model="TITAN V"), Card(speed=2)]
        return kind(make_host(cards, cpus=2, overlay=kind.overlay))

    return start_cluster


@pytest.mark.parametrize("kind", [Slurm, GridEngine, Condor])
def test_jobs_with_no_one_and_two_gpus_and_two_at_once(start, kind):
    cluster = start(kind)
    # Each waits for the others, so all of them hold their GPUs at the same time.
    meet = "touch /mnt/work/here.$$; until [ $(ls /mnt/work | grep -c here) = 4 ]; do sleep 0.05; done"
    body = f"which-gpus; gpuden run -q which-gpus; echo $OMP_NUM_THREADS; {meet}"
    requests = [(0, ALICE), (1, ALICE), (1, BOB), (2, BOB)]
    files = [cluster.job(body, count, user=user, env=STALE) for count, user in requests]
    outputs = [cluster.output(file) for file in files]
    assert all(plain == wrapped and threads == "1" for plain, wrapped, threads in outputs), outputs
    seen = [json.loads(output[0]) for output in outputs]
    assert [len(gpus) for gpus in seen] == [0, 1, 1, 2]
    assert sorted(sum(seen, [])) == [0, 1, 2, 3]


def test_slurm_types_steps_and_ranks(start):
    host = start(Slurm).host
    assert host.run("srun --gres=gpu:titan_v:2 which-gpus").gpus == [0, 2]
    assert host.run("srun --gres=gpu:a100-sxm4-40gb:2 gpuden run which-gpus").gpus == [1, 3]
    assert host.run("salloc -Q --gres=gpu:2 srun --gres=none which-gpus").gpus == []
    for layout in ("--gres=gpu:2", "--gpus-per-task=1"):
        ranks = host.run(f"srun -n2 {layout} gpuden run --per-rank which-gpus").out.split()
        assert len(set(ranks)) == 2 and all(len(json.loads(rank)) == 1 for rank in ranks)


def test_slurms_own_numbering_of_a_hand_written_gres_conf(make_host):
    class HandWritten(Slurm):
        def admin(self, script):
            if "inventory" not in script:
                return super().admin(script)
            files = {"third": 3, "first": 0, "second": 2}
            lines = [f"Name=gpu Type={name} File=/dev/nvidia{minor}\n" for name, minor in files.items()]
            return "".join(lines) + "# Gres=" + ",".join(f"gpu:{name}:1" for name in sorted(files))

    host = HandWritten(make_host(4, cpus=2, overlay=Slurm.overlay)).host
    minors = [
        host.cards[host.run(f"srun --gres=gpu:{name}:1 which-gpus").gpus[0]].minor
        for name in ("first", "second", "third")
    ]
    assert minors == [0, 2, 3]


def test_grid_engines_ways_to_start_a_job(start):
    host = start(GridEngine).host
    host.write("/home/.profile", "echo profile\n")
    host.write("/mnt/work/script", 'echo "${BASH_VERSION:+bash}" "$1"; /mnt/bin/which-gpus; exit 3\n')

    def submit(arguments):
        host.path("/mnt/work/out").unlink(missing_ok=True)
        job = host.run(f"qsub -sync y -N job -j y -o /mnt/work/out -l gpu=1 {arguments}")
        return job.returncode, host.path("/mnt/work/out").read_text().split()

    assert submit("-S /bin/bash /mnt/work/script one") == (3, ["profile", "bash", "one", "[0]"])
    assert submit("-b y 'echo a; /mnt/bin/which-gpus'")[1][-2:] == ["a", "[0]"]
    assert submit("-b y -shell no /bin/echo 'a;b'") == (0, ["a;b"])
    assert host.run("qrsh -N job -l gpu=2 'true; /mnt/bin/which-gpus'").out.split()[-1] == "[0,2]"


def test_open_mpi(start):
    cluster = start(Slurm)
    mpirun = "env OMPI_MCA_oob_tcp_if_include=lo mpirun --oversubscribe -np 4 gpuden run -q --per-rank"
    host = cluster.host
    assert sorted(host.run(f"{mpirun} which-gpus --work 500").out.split()) == ["[0]", "[1]", "[2]", "[3]"]
    assert sorted(host.run(f"gpuden run -G 1,3 {mpirun} which-gpus").out.split()) == ["[1]", "[1]", "[3]", "[3]"]
    ranks = sorted(cluster.output(cluster.job(f"{mpirun} which-gpus", 2)))
    assert ranks[0] == ranks[1] != ranks[2] == ranks[3]
