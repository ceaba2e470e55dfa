"""What the page is for, in Chromium and Firefox."""

from selenium.webdriver import Keys

from naghma.catalog.corrections import EXCLUDED
from tests.commands.runs import read
from tests.review.archive import MARKUP, MISLABELLED, MIXED, PERSIAN, kind_of, said


def test_from_no_labels_to_written_results(browse, indexed):
    page = browse(indexed)
    page.until("audio.readyState > 1 && picture.naturalWidth > 0")
    assert (page.text("#question"), page.text("nav [aria-current=true]")) == ("What is this?", "Groups")
    named = set()
    while len(named) < 3:
        kind = kind_of(page.text("#file"))
        page.press(*(["s"] if kind in named or kind.startswith(MIXED) else ["n", kind, Keys.ENTER]))
        if kind not in named and not kind.startswith(MIXED):
            assert f"New class: {kind}" in page.text("#notice")
            named.add(kind)
        page.refitted()
    assert "3 labelled" in page.text("#figures")

    page.click("[data-view=next]")
    assert page.text("#question").startswith("Is this ")
    page.press(Keys.ENTER)
    assert len(said(indexed)) == 4
    page.click("#write")
    page.shows("#written", "The tables hold every decision")
    labels = read(indexed).drop(MIXED)["label"]
    assert labels.tolist() == [kind_of(file) for file in labels.index]


def test_a_review_by_keyboard(browse, audited):
    page = browse(audited)
    assert page.text("#question") == "Labelled bell, but sounds like reed"
    page.press("q")
    page.until("other.src.includes('bell') && audio.paused && document.title === 'archive · naghma review'")
    assert MARKUP in page.text("#choices")
    page.press("1")
    assert said(audited) == [(MISLABELLED, "reed")]
    page.press("u")
    assert (said(audited), page.text("#file")) == ([], MISLABELLED)
    page.refitted()
    page.press("s")
    page.press("u")
    page.press("x")
    assert said(audited) == [(MISLABELLED, EXCLUDED)]

    page.click("[data-view=decisions]")
    assert "bell → (excluded)tester, " in page.texts("#rows li")[0]
    page.click("#rows .link")
    assert said(audited) == []
    assert page.texts("#rows .undone > small") == ["taken back"] * 2


def test_the_map_plays_and_the_list_keeps_its_place(browse, audited):
    page = browse(audited, "view=map")
    dot = page.find("#dots circle:last-child")
    name = dot.get_attribute("textContent").split("\n")[0]
    page.actions().click(dot).perform()
    page.until(lambda: page.text("#file") == name)
    page.until("audio.readyState > 1")

    page.click("[data-view=recordings]")
    page.script("list.scrollTop = 8 * 48")
    page.until("location.hash.includes('top=8')")
    page.driver.refresh()
    page.until("document.getElementById('list').scrollTop === 8 * 48")
    page.find("#find").send_keys("نی")
    page.until(lambda: page.texts("#rows .name bdi") == [PERSIAN.partition("/")[2]])
    page.click("#rows button")
    page.driver.refresh()
    page.shows("#file", PERSIAN)
    assert page.find("#find").get_property("value") == "نی"


def test_the_timeline_selects_labels_moves_a_boundary_and_searches(browse, audited):
    page = browse(audited, f"view=recordings&file={MIXED}")
    assert page.text("#question") == "Is this bell, reed, as the timeline shows?"
    assert (page.texts(".piece"), page.texts(".segment")) == (["Piece 1"], ["bell", "reed"])
    page.drag("#lanes .lane:last-child", 34.9 / 60, 40 / 60)
    assert said(audited) == [(MIXED, "bell", 25, 40), (MIXED, "reed", 40, 50)]
    page.press("u")
    page.refitted()

    page.drag("#lanes .ruler", 45 / 60, 55 / 60)
    assert (page.text("#file"), page.text("#question")) == (f"{MIXED} · 0:45\N{EN DASH}0:55", "Is this reed?")
    page.press("m")
    assert kind_of(page.find("#rows button").get_attribute("title")) == "reed"
    page.press("n", "سرنا", Keys.ENTER)
    assert said(audited) == [(MIXED, "سرنا", 45, 55)]
    assert page.texts(".segment.given") == ["سرنا"]
