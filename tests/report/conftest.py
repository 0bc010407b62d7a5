import pytest
from programs import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """Opens HTML as a file. The page's `noise` lists each dialog, error and further request."""
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.noise = []

    def open_html(html):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        page.on("request", lambda r: r.url == path.as_uri() or page.noise.append(r.url))
        page.on("dialog", lambda dialog: (page.noise.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: page.noise.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_html
    page.close()
