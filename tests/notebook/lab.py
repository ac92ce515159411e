"""Real JupyterLab in headless Chromium. Neither reaches past loopback."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support import wait_until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
TOKEN = "test-token"

_CONFIG = {
    "ServerApp": {"ip": "127.0.0.1", "port": 0, "open_browser": False, "allow_root": True},
    "IdentityProvider": {"token": TOKEN},
    "LabApp": {
        "open_browser": False,
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
        "expose_app_in_browser": True,
    },
    "LanguageServerManager": {"autodetect": False},
}
_DISABLED = ("@jupyterlab/apputils-extension:announcements", "@jupyterlab/extensionmanager-extension")
_OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@contextlib.contextmanager
def server(command, folder):
    """Runs a command that starts JupyterLab, and gives its address. JUPYTER_*_DIR must be temporary."""
    config = Path(os.environ["JUPYTER_CONFIG_DIR"])
    (config / "labconfig").mkdir(parents=True, exist_ok=True)
    (config / "jupyter_server_config.json").write_text(json.dumps(_CONFIG))
    (config / "jupyter_lab_config.json").write_text(json.dumps(_CONFIG))
    disabled = {"disabledExtensions": dict.fromkeys(_DISABLED, True)}
    (config / "labconfig" / "page_config.json").write_text(json.dumps(disabled))

    def address():
        assert process.poll() is None, (config / "log").read_text()
        for file in Path(os.environ["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json"):
            with contextlib.suppress(ValueError):
                return json.loads(file.read_text())["url"]
        return None

    with (
        (config / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            yield wait_until(address, 120)
        finally:
            process.terminate()


@contextlib.contextmanager
def browser_page(**options):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=list(_OFFLINE))
        with contextlib.closing(browser):
            page = browser.new_page(**options)
            page.set_default_timeout(120_000)
            yield page


class Lab:
    def __init__(self, page, url, notebook):
        self.page = page
        page.goto(f"{url}lab/tree/{notebook}?token={TOKEN}")
        self.await_idle()

    def await_idle(self):
        self.page.wait_for_function(
            """() => {
                const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
                return kernel?.status === "idle" && kernel.connectionStatus === "connected";
            }"""
        )

    def run(self, code):
        """Types into the last cell, runs it, and gives its output."""
        cells = self.page.locator(".jp-Notebook .jp-CodeCell")
        cell = cells.nth(cells.count() - 1)
        cell.locator(".cm-content").click()
        self.page.keyboard.insert_text(code)
        self.page.keyboard.press("Shift+Enter")
        cell.locator(".jp-OutputArea-output").first.wait_for()
        cell.locator(".jp-InputPrompt").filter(has_not_text="*").wait_for()
        return cell.locator(".jp-OutputArea").inner_text()

    def restart_kernel(self):
        self.page.get_by_role("menuitem", name="Kernel", exact=True).click()
        self.page.locator('.lm-Menu-item[data-command="kernelmenu:restart"]').click()
        with self.page.expect_response(lambda response: "/restart" in response.url):
            self.page.locator(".jp-Dialog .jp-mod-accept").click()
        self.await_idle()
