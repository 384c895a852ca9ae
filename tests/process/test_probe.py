"""`doctor --probe`, with each of the failures that it exists to find on hardware."""

import re

import pytest
from pretend import BOB, Card
from test_doctor import findings


def probe(host, **how):
    return findings(host, "--probe", **how)["self-test"]


def failures(report):
    return [line for line in report["evidence"] if "FAILED" in line]


@pytest.mark.root
def test_each_free_gpu_is_tried_masked_and_fenced(host):
    host.running("-G 0", user=BOB)
    report = probe(host)
    assert report["severity"] == "note" and "not tried" in report["evidence"][0]
    for card in host.cards[1:]:
        assert sum(f"sees exactly {card.uuid}, watchdog off; a kernel ran" in line for line in report["evidence"]) == 5
    assert sum("a process without a lease is seen" in line for line in report["evidence"]) == 3
    assert any(re.match(r"A launch: .* takes \d+ ms", line) for line in report["evidence"])
    assert {line.split()[0] for line in host.path("/mnt/cards/contexts").read_text().splitlines()} == {"1", "2", "3"}
    assert host.run("gpuden report --json").json["users"] == []


def test_it_ends_with_a_block_for_a_bug_report_that_names_nobody(host):
    block = host.run("gpuden doctor --probe").out.partition("For a bug report:\n")[2]
    assert block.startswith("```\ngpuden ") and block.endswith("```\n")
    assert "driver 580.82.07" in block and "an ordinary user" in block and host.cards[3].uuid in block
    assert "user1" not in block and "node1" not in block


@pytest.mark.parametrize(
    ("fault", "said"), [({"kernel_error": 1}, "no kernel ran"), ({"hides_contexts": 1}, "went unseen")]
)
def test_one_cards_fault_is_put_down_to_that_card(make_host, fault, said):
    host = make_host(2)
    host.change(1, **fault)
    report = probe(host)
    assert report["severity"] == "error" and failures(report)
    assert all(line.startswith("GPU 1") and said in line for line in failures(report))


def test_cuda_that_cannot_start(host):
    host.path("/dev/nvidia-uvm").unlink()
    assert "FAILED: cuInit 999" in failures(probe(host))[0]


def test_a_mask_that_shows_another_card(make_host):
    host = make_host(2)
    host.change(0, uuid=host.cards[1].uuid)
    host.change(1, uuid=host.cards[0].uuid)
    host.write("/mnt/bin/libnvidia-ml.so.1", "")
    assert len(failures(probe(host))) == 10


def test_a_gpu_in_use_is_left_alone_and_nothing_tried_is_no_pass(make_host):
    host = make_host([Card(computing="1")])
    assert probe(host)["severity"] == "warning"
    assert host.path("/mnt/cards/contexts").read_text() == ""


def test_a_refused_fence_is_not_tried(host):
    report = probe(host, prefix="refuse unshare")
    assert sum("fenced by namespaces: not tried" in line for line in report["evidence"]) == 4 and not failures(report)
