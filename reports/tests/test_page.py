"""The HTML page in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from wireproof_reports import matrix
from wireproof_reports.files import write_report
from wireproof_reports.model import Implementation

CHROMIUM = os.environ.get("WIREPROOF_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH or in WIREPROOF_CHROMIUM")


@pytest.fixture
def page(report, tmp_path):
    write_report(report, tmp_path)
    address = (tmp_path / "report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page, requests, errors = browser.new_page(viewport={"width": 1200, "height": 700}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        yield page
        browser.close()
    assert (requests, errors) == ([address], [])


def shown(page):
    return [result.get_attribute("id") for result in page.locator(".result:visible").all()]


def test_it_opens_with_the_verdict_the_picture_and_the_failures(page):
    expect(page.locator("h1")).to_have_text("Nonconformant")
    expect(page.locator("#picture")).to_be_in_viewport(timeout=60_000)
    assert page.locator("#picture tbody th").all_inner_texts() == ["Network", "Tags"]
    assert page.locator("#picture .cell").count() == 7
    assert shown(page)[:2] == ["D-TAG-002", "D-TAG-001"]

    failure = page.locator("#D-TAG-002")
    failure.get_by_text("→ a request").click()

    for text in ('"abc"', "<script>window.owned = 1</script>", '{"tag": "abc"}', "--only D-TAG-002"):
        assert text in failure.inner_text()
    assert page.evaluate("window.owned") is None
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_it_can_be_filtered(page):
    page.select_option("[name=level]", "MUST")
    page.uncheck("[value=failed]")
    assert shown(page) == ["D-NET-003", "D-TAG-003", "D-NET-001"]

    page.select_option("[name=area]", "Network")
    page.fill("[name=words]", "DISPOSABLE")
    assert shown(page) == ["D-NET-003"]

    page.fill("[name=words]", "no such words")
    expect(page.locator("#no-match")).to_be_visible()

    page.click("#picture [href='#D-NET-002']")
    expect(page.locator("#D-NET-002 dl")).to_be_visible()


def test_the_matrix_can_be_narrowed_to_what_failed_or_differs(page, report, project):
    reports = (report, project.model_copy(update={"suite": "demo"}))
    page.set_content(matrix.render_html([matrix.Column(Implementation(name="it"), each) for each in reports]))

    def rows(choice):
        page.check(choice)
        return page.locator(".row:visible th").all_inner_texts()

    assert rows("#show-failed") == ["D-TAG-001", "D-TAG-002"]
    assert rows("#show-differing") == ["D-NET-002"]
    assert len(rows("#show-all")) == 7
