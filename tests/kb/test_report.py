"""The report, driven in a real browser."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from small_kb import AWKWARD_NAMES, FACTS, awkward_kb, make_kb

from hf_bootnre.kb.decisions import read_decisions
from hf_bootnre.kb.knowledge_base import KnowledgeBase
from hf_bootnre.kb.report import page as report

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("the report's tests need chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A fresh tab. Any script error, blocked resource or request for another file fails the test."""
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: "report.html" not in request.url and problems.append(request.url))
        yield page
    assert not problems


@pytest.fixture
def show(page, tmp_path):
    """Save a knowledge base and open its report from disk."""

    def save_and_open(kb, name="kb"):
        kb.save_pretrained(tmp_path / name)
        page.goto((tmp_path / name / "report.html").as_uri())

    return save_and_open


def rows(page):
    return page.locator("section:visible .rows > li")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def open_tab(page, name):
    page.locator(f"nav a[href='#{name}']").click()
    expect(page.locator(f"#{name}")).to_be_visible()


def save(page):
    """Press the save button, and return the file."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Save decisions.csv").click()
    assert download.value.suggested_filename == "decisions.csv"
    return download.value.path().copy(download.value.path().with_suffix(".csv"))


def saved_rows(page):
    return read_decisions(save(page)).drop("row", "source").rows()


def test_facts_can_be_searched_filtered_and_opened(page, show):
    show(make_kb())
    heads = rows(page).locator(".title .head")
    expect(heads).to_have_text(["Lima", "Bogotá", "Cusco", "Cusco", "Bergen", "Bergen"])
    page.get_by_label("Relation").select_option("located_in")
    page.get_by_role("slider").fill("0.3")
    expect(heads).to_have_text(["Cusco", "Bergen"])
    page.get_by_label("Relation").select_option("")
    page.get_by_role("slider").fill("0.8")
    expect(page.locator("#facts .count")).to_have_text("2 facts · estimated precision ≈ 85%")
    page.get_by_label("Search facts").fill("colombia BOGOTA")
    expect(heads).to_have_text(["Bogotá"])
    page.get_by_label("Search facts").fill("oslo")
    expect(page.locator("#facts .count")).to_have_text("0 facts · 1 more hidden by the filters")

    page.get_by_label("Search facts").fill("lima")
    press(page, "Enter", "Enter")
    quotes = rows(page).locator("blockquote")
    expect(quotes.locator("p")).to_have_text(FACTS[1][5])
    expect(quotes.locator("footer")).to_have_text(["Weight 0.80 · document doc-1-0", "Weight 0.40 · document doc-1-1"])
    # The first passage starts with emoji, which JavaScript counts double.
    assert quotes.locator("mark.head").all_text_contents() == ["Lima", "Lima"]
    assert quotes.locator("mark.tail").all_text_contents() == ["Peru", "Peru"]


def test_a_review_in_the_browser_steers_the_next_build(page, quick_build, tmp_path):
    kb = quick_build(out=tmp_path)
    best = kb.tables()["facts"].filter(~pl.col("known")).row(0, named=True)
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("slider").fill("0")
    page.get_by_label("Search facts").fill(f"{best['head']} {best['tail']}")
    press(page, "Enter", "Enter")
    expect(rows(page).locator("blockquote p").first).to_have_text(best["evidence"])
    press(page, "r")
    page.reload()

    fact = {column: best[column] for column in ("head", "relation", "tail")}
    assert saved_rows(page) == [("reject", "", "", *fact.values())]
    assert quick_build(out=tmp_path, decisions=save(page)).tables()["facts"].filter(**fact).is_empty()


def test_a_name_inside_the_other_is_marked_and_a_long_preview_keeps_both(page, show):
    text = "Some words. " * 40 + "The University of Bergen is old." + " More words." * 40
    show(make_kb([("University of Bergen", "in", "Bergen", 0.9, False, [text])]))
    preview = rows(page).locator(".preview")
    expect(preview.locator("mark.head")).to_have_text(["University of", "Bergen"])
    expect(preview.locator("mark.tail")).to_have_text(["Bergen"])
    assert len(preview.text_content()) < 200
    preview.click()
    expect(rows(page).locator("blockquote p")).to_have_text(text)


def test_the_summary_says_what_was_matched_estimated_and_advised(page, show):
    show(make_kb())
    expect(page.locator(".tiles a").first).to_have_text("4 new facts, score ≥ 0.50")
    open_tab(page, "summary")
    for text in [
        "2 of 3 seeds",
        "Atlantis",
        "Rome · capital_of · Italy",
        "about 62%",
        "Add seeds",
        "city → country",
    ]:
        expect(page.locator("#summary")).to_contain_text(text)
    expect(page.locator("#curve polyline")).to_have_count(2)


def test_decisions_by_key_and_mouse_survive_a_reload_and_stay_with_their_knowledge_base(page, show):
    show(make_kb())
    press(page, "j", "a", "r", "u", "j", "r")
    rows(page).nth(4).get_by_role("button", name="Accept").click()
    rows(page).nth(5).get_by_role("button", name="Accept").click(click_count=2)
    open_tab(page, "entities")
    press(page, "/", *"bergen", "Enter", "r")
    page.reload()
    expect(rows(page).last).to_have_attribute("data-decision", "reject")
    assert saved_rows(page) == [
        ("accept", "", "", "Lima", "capital_of", "Peru"),
        ("reject", "", "", "Cusco", "capital_of", "Peru"),
        ("accept", "", "", "Bergen", "located_in", "Norway"),
        ("reject", "Bergen", "city", "", "", ""),
    ]
    open_tab(page, "facts")
    page.get_by_label("Which facts").select_option("undecided")
    expect(rows(page)).to_have_count(3)

    show(make_kb(FACTS[:4]), "other")
    expect(rows(page)).to_have_count(3)
    expect(page.locator("#n-decisions")).to_have_text("0")


def test_two_tabs_share_their_decisions(page, show):
    show(make_kb())
    (other := page.context.new_page()).goto(page.url)
    press(other, "j", "a")
    expect(rows(page).first).to_have_attribute("data-decision", "accept")


def test_without_storage_the_page_warns_and_still_saves(page, show):
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('full'); }")
    show(make_kb())
    press(page, "j", "a")
    expect(page.get_by_text("not storing your decisions")).to_be_visible()
    assert len(saved_rows(page)) == 1


def test_applied_decisions_can_be_reversed_and_are_saved_again(page, show):
    applied = [("reject", "", "", "Quito", "in", "Peru"), ("reject", "Nile", "city"), ("accept", "LIMA", "city")]
    show(make_kb(state={"decisions": read_decisions(applied)}))
    open_tab(page, "entities")
    press(page, "j", "r")
    open_tab(page, "decisions")
    rows(page).filter(has_text="Quito").get_by_role("button", name="Accept").click()
    assert [row[:4] for row in saved_rows(page)] == [
        ("reject", "Nile", "city", ""),
        ("reject", "Lima", "city", ""),
        ("accept", "", "", "Quito"),
    ]


def test_awkward_names_stay_text_on_the_page_and_in_the_saved_file(page, show):
    show(awkward_kb())
    expect(rows(page)).to_have_count(len(AWKWARD_NAMES))
    assert rows(page).locator("mark.head").all_text_contents() == AWKWARD_NAMES
    press(page, "j", *"r" * len(AWKWARD_NAMES))
    assert saved_rows(page) == [("reject", "", "", name, name, "挪威") for name in AWKWARD_NAMES]
    assert b",'=SUM(A1)," in save(page).read_bytes()
    assert page.locator(".missing").first.locator("li").all_text_contents() == AWKWARD_NAMES
    assert page.title() == "Knowledge base · hf-bootnre"


def test_a_result_without_facts_opens_on_its_entities_in_the_order_found(page, show):
    show(KnowledgeBase(make_kb().tables()["entities"].sort("name")))
    expect(page.locator("nav a")).to_have_text(["Entities", "Summary", "Decisions 0"])
    expect(rows(page).locator("b")).to_have_text(["Lima", "Bogotá", "Cusco", "Bergen"])
    expect(page.locator(".categories label").first.locator("circle").last).to_contain_text("median score 0.30")
    page.get_by_role("radio", name="country").check()
    press(page, "j", "Enter")
    expect(rows(page).first.locator(".opened .chip")).to_have_text(["in ___ ,", "___ is", "Peru", "PERU"])


def test_a_result_without_rows_opens(page, show):
    show(KnowledgeBase(**{name: table.clear() for name, table in make_kb().tables().items()}))
    expect(page.locator("#facts .count")).to_have_text("0 facts")
    open_tab(page, "entities")
    expect(page.locator("#entities .count")).to_have_text("0 entities")


def test_a_large_result_draws_few_rows_and_says_what_it_leaves_out(page, show, monkeypatch):
    monkeypatch.setattr(report, "MAX_PASSAGE_CHARACTERS", 10_000)
    tables = make_kb(FACTS[2:3]).tables()
    ranks = pl.select(rank=pl.int_range(report.MAX_ROWS + 1))
    for name in ["facts", "evidence"]:
        tables[name] = tables[name].join(ranks, how="cross").with_columns(head=pl.format("town{}.", "rank"))
    tables["facts"] = tables["facts"].with_columns(score=1 / (1 + pl.col("rank")))
    show(KnowledgeBase(**tables))
    expect(page.locator("#facts .notice")).to_contain_text("the best 100,000 of 100,001 facts")
    expect(rows(page)).to_have_count(50)
    rows(page).last.scroll_into_view_if_needed()
    expect(rows(page)).to_have_count(100)
    page.get_by_label("Search facts").fill("town99999.")
    press(page, "Enter", "Enter")
    expect(rows(page).locator(".opened")).to_contain_text("holds 0 of 1 passage")
