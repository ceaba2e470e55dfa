import pytest
import torch

from naghma import hardware
from naghma.errors import SettingsError


@pytest.fixture
def choose(monkeypatch):
    def choose(cards, wanted="", built=("sm_75", "sm_80", "sm_90", "sm_120")):
        monkeypatch.setenv("NAGHMA_DEVICE", wanted)
        monkeypatch.setattr(
            torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda") if cards else None
        )
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", "Card {}".format)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
        return str(hardware.device.__wrapped__())

    return choose


@pytest.mark.parametrize(
    ("cards", "expected"),
    [([], "cpu"), ([(7, 0)], "cpu"), ([(7, 5)], "cuda:0"), ([(6, 1), (8, 9)], "cuda:1"), ([(13, 0)], "cpu")],
)
def test_a_card_without_kernels_is_passed_over(choose, cards, expected, caplog):
    assert choose(cards) == expected
    assert ("Card 0 is passed over" in caplog.text) == (bool(cards) and expected != "cuda:0")


def test_ptx_serves_a_newer_card(choose):
    assert choose([(13, 0)], built=["sm_120", "compute_120"]) == "cuda:0"


@pytest.mark.parametrize(("wanted", "expected"), [("CPU", "cpu"), ("cuda", "cuda:1"), ("cuda:2", "cuda:2")])
def test_the_environment_chooses_the_device(choose, wanted, expected):
    assert choose([(6, 1), (8, 0), (9, 0)], wanted) == expected


@pytest.mark.parametrize("wanted", ["cuda:0", "mps", "gpu"])
def test_a_device_that_cannot_be_used_is_refused(choose, wanted):
    with pytest.raises(SettingsError, match=f"NAGHMA_DEVICE is '{wanted}', .* are cuda:1, cpu$"):
        choose([(6, 1), (8, 0)], wanted)
