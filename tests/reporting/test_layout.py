"""The page in a browser: nothing is cut off in a narrow window or on paper."""

import pytest

from naghma.catalog.corrections import CORRECTIONS
from naghma.catalog.records import with_columns
from tests.reporting.runs import ROWS, small_run, table
from tests.review.browsers import chromium

NAMES = {
    "ney": "Hindustani classical vocal, khayal",
    "tar": "Hindustani classical vocal, dhrupad",
    "zarb": "سه‌تار و تنبک",
}
FOLDER = "Radio_archive_1970-1979/Golha_programmes_with_no_spaces_in_their_names/"
# A4 less Chromium's margins, in CSS pixels.
A4_WIDTH = 718


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def crowded_run():
    """Long names in every kind of table."""
    rows = [
        (f"{FOLDER}{copy}{file}", part, NAMES.get(truth, ""), NAMES.get(label, ""), *rest)
        for copy in range(12)
        for file, part, truth, label, *rest in ROWS
    ]
    run, (first, second, third), file = small_run(rows, list(NAMES.values())), NAMES.values(), rows[0][0]
    reason = f"it sounds more like {third} (94%) than {first} (2%)"
    run.audit["suspects"] = table("file label suggested score reason", (file, first, third, 0.8, reason))
    decision = (file, second, first, "checked against the sleeve", "a.long.user.name", "2027-01-02", 87.0, 125.0)
    decided = table("file old_label new_label reason who when start_s end_s", decision)
    run.catalog["corrections"] = with_columns(decided, CORRECTIONS)
    run.labelling["recordings"].loc[[5, 6, 7, 9], ["novel", "duration_s"]] = 1, 1800.0
    parts = [(rows[5][0], 100.0 * at, 100.0 * at + 130, label, 0.9) for at, label in enumerate([*NAMES.values()] * 5)]
    segments = table("file start_s end_s label confidence", *parts)
    run.labelling["segments"] = segments.assign(status=["sure", "unsure"] * 7 + ["given"])
    return run


@pytest.mark.parametrize(("media", "width"), [("screen", 640), ("print", A4_WIDTH)])
def test_no_column_is_cut_off(tmp_path, browser, media, width):
    workspace, _ = crowded_run().finish(tmp_path, suspects=True)
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get((workspace.out / "report.html").as_uri())
    overhangs = browser.execute_script(
        """return [...document.querySelectorAll("table, figure, svg")].map(
            (one) => one.getBoundingClientRect().right - one.closest("section").getBoundingClientRect().right)"""
    )
    assert len(overhangs) > 10
    assert max(overhangs) <= 0.5
