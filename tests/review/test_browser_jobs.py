"""What the page is for, in Chromium and Firefox."""

from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from naghma.catalog.corrections import EXCLUDED
from tests.commands.runs import read
from tests.review.archive import MARKUP, MISLABELLED, MIXED, PERSIAN, in_force, kind_of, said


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
    assert page.text("#question").startswith("Is ")
    page.press(Keys.ENTER)
    assert len({row.id for row in in_force(indexed)}) == 4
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
    Select(page.find("#filter-label")).select_by_value("bell")
    Select(page.find("#filter-status")).select_by_visible_text("given")
    page.until(lambda: page.texts("#rows .name bdi") == [*(f"bell-{number}.wav" for number in range(5)), MISLABELLED])
    page.click("[data-view=recordings]")
    page.find("#find").send_keys("نی")
    page.until(lambda: page.texts("#rows .name bdi") == [PERSIAN.partition("/")[2]])
    page.click("#rows button")
    page.driver.refresh()
    page.shows("#file", PERSIAN)
    assert page.find("#find").get_property("value") == "نی"


def test_the_timeline_selects_labels_moves_a_boundary_and_searches(browse, audited):
    page = browse(audited, f"view=recordings&file={MIXED}")
    assert page.text("#question") == "Is the timeline right?"
    assert (page.texts(".piece"), page.texts(".segment")) == (["Piece 1"], ["bell", "reed"])
    page.drag("#lanes .lane:last-child", 34.9 / 60, 40 / 60)
    assert said(audited) == [(MIXED, "bell", 25, 40), (MIXED, "reed", 40, 50)]
    page.press("u")
    page.refitted()

    page.drag("#lanes .ruler", 45 / 60, 55 / 60)
    assert (page.text("#file"), page.text("#question")) == (f"{MIXED} · 0:45\N{EN DASH}0:55", "Is this reed?")
    page.press("m")
    assert kind_of(page.texts("#rows .name bdi")[0]) == "reed"
    page.press("n", "سرنا", Keys.ENTER)
    assert said(audited) == [(MIXED, "سرنا", 45, 55)]
    assert page.texts(".segment.given") == ["سرنا"]


def test_a_piece_gets_its_instruments_and_its_mode(browse, concerts):
    page = browse(concerts, "task=ensemble&view=recordings&file=concert-4.flac")
    assert list(filter(None, page.texts("#lane-names .lane"))) == ["pieces", "ensemble", "mode"]
    assert "applause" in page.texts(".set-aside")
    page.click(".piece:nth-child(2)")
    ticked, last = set(page.texts("[aria-pressed=true] bdi")), page.texts("[aria-pressed] bdi")[-1]
    page.press(str(len(page.texts("[aria-pressed]"))))
    page.press(Keys.ENTER)
    [row] = in_force(concerts)
    assert (row.task, set(row.new_label.split("; "))) == ("ensemble", ticked ^ {last})

    page.refitted()
    page.open(f"task=ensemble&view=map&file=concert-4.flac&start_s={row.start_s:g}&end_s={row.end_s:g}")
    Select(page.find("#task")).select_by_value("mode")
    page.shows("#lane-names .current", "mode")
    page.press("n", "Yaman", Keys.ENTER)
    assert [(each.task, each.new_label, each.start_s) for each in in_force(concerts)[1:]] == [
        ("mode", "Yaman", row.start_s)
    ]
    assert set(page.texts(".segment.given")) == {"Yaman", *row.new_label.split("; ")}


def test_a_hundred_thousand_recordings_are_scrolled_through(browse, large_index):
    page = browse(large_index, "view=recordings")
    assert page.text("#advice") == "100,000 recordings."
    page.script("list.scrollTop = list.scrollHeight")
    page.shows("#rows", "099999.wav")
    assert len(page.texts("#rows li")) < 50
    page.until("location.hash.includes('top=999')")
    page.driver.refresh()
    page.shows("#rows", "099995.wav")
