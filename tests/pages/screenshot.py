"""`make screenshot` takes the README's picture again, from the demo."""

import tempfile

from testbed.reference_data import ROOT
from testbed.service import Deployment
from tests.pages.browser import Visitor, chromium


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        demo = Deployment(folder)
        try:
            demo.run_demo()
            visitor = Visitor(browser, demo.url, {"width": 1280, "height": 1400})
            visitor.open("/models/sample_portfolio")
            visitor.page.screenshot(path=ROOT / "docs" / "dashboard.png")
        finally:
            demo.close()


if __name__ == "__main__":
    main()
