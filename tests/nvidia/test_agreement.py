"""gpuden's mask reader, and the stand-ins that the other tests use, beside NVIDIA's libraries."""

import random
from dataclasses import replace

import pytest
from pretend import Card
from test_grants import CVD

pytestmark = pytest.mark.root
SEED = 20261226


def random_masks(cards, count):
    draw = random.Random(SEED)

    def number():
        plain = str(draw.randrange(len(cards)))
        odd = ["", "-1", "-0", "9", "x", "0x1", "1.5", "0-2", "4294967297", "18446744073709551617", cards[0].uuid]
        dressed = [f" {plain}", f"{plain} ", f"+{plain}", f"0{plain}", f"{plain}gpu", f"\t{plain}", f'"{plain}"']
        return draw.choice([plain] * 24 + odd + dressed)

    def uuid():
        whole = draw.choice(cards).uuid
        start = whole[: draw.randrange(4, len(whole))]
        odd = [whole.lower(), f" {whole}", whole[4:], "GPU-ffff", "1", f"GPU--{whole[4:]}", f"{start}z"]
        dressed = [whole.upper(), f"{whole} ", f"{whole}0", "GPU-" + whole[4:].replace("-", ""), start.upper()]
        return draw.choice([whole, start] * 6 + odd + dressed)

    kinds = (draw.choice([number, uuid]) for _ in range(count))
    return [",".join(kind() for _ in range(draw.randint(1, 3))) for kind in kinds]


def under_each(host, masks, command, env):
    return {mask: host.sh(command, env=env | {CVD: mask}).gpus for mask in masks}


@pytest.mark.parametrize("env", [{}, {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}], ids=["fastest first", "by address"])
def test_seeded_masks_are_read_as_libcuda_reads_them(host, make_host, env):
    masks = random_masks(host.cards, 150)
    by_cuda = under_each(host, masks, "which-gpus", env)
    assert {len(gpus) for gpus in by_cuda.values()} == {0, 1, 2, 3}
    assert under_each(make_host([replace(card) for card in host.cards]), masks, "which-gpus", env) == by_cuda

    # In a pod a run takes every GPU that the mask leaves, and fails if that is none.
    pod = env | {"KUBERNETES_SERVICE_HOST": "api"}
    assert under_each(host, masks, "gpuden run -q which-gpus || echo []", pod) == by_cuda


@pytest.mark.parametrize("env", [{"CUDA_DEVICE_ORDER": "pci_bus_id"}, {"CUDA_DEVICE_ORDER": ""}])
def test_an_order_that_cuda_does_not_know(host, make_host, env):
    assert host.run("which-gpus", env=env).gpus == make_host(4).run("which-gpus", env=env).gpus == []
    assert host.gpus(env=env) == [0]


def test_status_is_the_same_over_nvidias_nvml_and_ours(make_real_host, make_host):
    cards = [
        Card(used_mib=9000),
        Card(computing="1"),
        Card(drawing="1", process_mib=4000),
        Card(fails_to_start=1),
        Card(),
    ]
    # The stand-in for the kernel driver reports no load.
    real, ours = (make([replace(card, load="") for card in cards]).status() for make in (make_real_host, make_host))
    assert [gpu["state"] for gpu in real["gpus"]] == ["unmanaged"] * 3 + ["unavailable", "free"]
    assert real | {"time": 0} == ours | {"time": 0}
