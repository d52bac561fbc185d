"""Opens a window for the owner to log in, and saves the cookies for BROWSER_LOGINS."""

import argparse
import json
import os
from pathlib import Path

from guarded_browser import chromium
from playwright.sync_api import sync_playwright

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("file", type=Path, help="logins that it already holds are kept")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium(), headless=False, chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(storage_state=given.file if given.file.exists() else None)
        page.goto(given.url)
        input("Log in, leave the window open, and press Enter here. ")
        given.file.touch(mode=0o600)
        given.file.write_text(json.dumps(page.context.storage_state()))
