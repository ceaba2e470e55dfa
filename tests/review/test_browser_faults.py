"""Slips of the hand, a second tab, and a slow or silent server, in Chromium and Firefox."""

from selenium.webdriver import Keys

import naghma
from tests.commands.runs import TINY, make_table
from tests.review.archive import MISLABELLED, Client, in_force, said
from tests.review.browsers import READY

SECOND_CLICK = "document.querySelector(arguments[0]).dispatchEvent(new MouseEvent('click', {detail: 2}))"


def test_a_double_click_decides_one_recording(browse, audited):
    page = browse(audited)
    page.actions().double_click(page.find(".confirm")).perform()
    page.shows("#notice", "Saved")
    page.until(READY)
    # On a quick machine the second click comes after the next question has appeared.
    for selector in (".confirm", "#choices button:last-child", "#exclude"):
        page.script(SECOND_CLICK, selector)
    page.until(READY)
    assert said(audited) == [(MISLABELLED, "bell")]


def test_typed_classes_are_neither_lost_nor_made_by_a_slip(browse, audited):
    page = browse(audited)
    page.press("n", "ree", Keys.ENTER)
    assert (said(audited), page.texts("#choices span")) == ([], ["Use reed", "Make the new class ree"])
    page.refitted()
    page.press(Keys.ENTER)
    assert said(audited) == [(MISLABELLED, "reed")]
    page.refitted()
    page.press("n", "oud", Keys.TAB, "by the sleeve", Keys.ENTER, Keys.ENTER)
    assert [(row.new_label, row.reason) for row in in_force(audited)[1:]] == [("oud", "by the sleeve")]
    assert "New class: oud" in page.text("#notice")


def test_another_tabs_decision_is_shown_and_not_undone(browse, audited):
    page, other = browse(audited), Client(audited, who="colleague")
    with page.served.holding("state"):
        # An earlier request that is still under way could show the other decision in time.
        page.until(lambda: "state" in page.served.held)
        other.decide(other.item(MISLABELLED))
        page.type("1")
    page.shows("#notice", "Not saved: reed-4.wav was changed elsewhere: kept bell, by colleague")
    page.refitted()
    page.press(Keys.ENTER)
    assert page.text("#notice").startswith("Nothing to save")
    page.press("u")
    assert page.text("#notice").startswith("This tab has nothing to undo")
    assert said(audited) == [(MISLABELLED, "bell")]

    page.click("#rows button")
    other.decide(other.item(MISLABELLED), "reed")
    page.shows("#notice", "changed elsewhere: bell → reed")
    other.session.wait()


def test_a_slow_or_lost_reply_loses_nothing_and_writes_once(browse, audited):
    page = browse(audited, "view=recordings&file=bell-5.wav")
    page.until("picture.classList.contains('loaded')")
    page.served.lost["decide"] = True
    with page.served.holding("picture"):
        with page.served.holding("decide"):
            page.type(Keys.ENTER)
            page.shows("#notice", "Waiting for the server")
            page.type("s", "x")
            assert page.text("#notice").startswith("Not recorded")
        page.shows("#file", "bell-7.wav")
        assert not page.find("#picture").is_displayed()
    assert (said(audited), page.served.lost) == ([("bell-5.wav", "bell")], {})

    page.served.server.shutdown()
    page.shows("#problem", "The server does not answer")


def test_the_random_sample_is_answered_in_order_and_measured(browse, audited):
    page = browse(audited, "view=sample")
    assert len(page.texts("#rows li")) == 1
    for key in (Keys.ENTER, "s", "2"):
        page.press(key)
        page.refitted()
    assert "Measured: 1 of 2 right" in page.text("#figures")
    assert page.text("#advice").startswith("1 of 2 right so far; you could not tell 1.")


def test_a_rerun_replaces_the_queue(browse, audited, source, tmp_path):
    page = browse(audited)
    table = make_table(tmp_path / "fewer.csv", ["bell-0.wav,bell", "reed-0.wav,reed"])
    naghma.audit(source.archive, table, out=audited, settings=TINY)
    page.until(lambda: page.texts("#rows .name bdi") == ["bell-0.wav", "reed-0.wav"])
