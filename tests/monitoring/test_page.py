"""The status page in headless Chromium."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ADMIN = "admin-0123456789abcdef0123456789abcdef"
RANK = "rank-0123456789abcdef0123456789abcdef"
MARKUP = "<img src=x onerror=alert(1)></script><b>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a server's page, which must raise no error, break no policy and fetch from no other."""
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: troubles.append(dialog))
    page.on("console", lambda line: "status of 40" in line.text or troubles.append(line))

    def visit(server):
        def check(request):
            if not request.url.startswith(server.url) or ADMIN in request.url:
                troubles.append(request)

        page.on("request", check)
        page.goto(server.url)
        return page

    yield visit
    page.close()
    assert troubles == []


def screenshot(page, name):
    if folder := os.environ.get("KILN_SCREENSHOTS"):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder) / f"{name}-{scheme}.png", full_page=True)


def test_an_empty_server_says_so_and_then_shows_its_work(serve, visit):
    server = serve()
    page = visit(server)
    expect(page.locator("#state")).to_have_text("Serving")
    expect(page.locator("#requests")).to_have_text("No requests yet.")
    expect(page.locator("#kernels")).to_have_text("No kernels yet.")
    screenshot(page, "empty")

    for rank in "0123":
        graphs = server.graph("Tanh(Add(x, 1))"), server.graph("Exp(Neg(x))")
        server.kiln("compile", *graphs, KILN_JOB="llama", KILN_RANK=rank)
    expect(page.locator("#totals strong").first).to_have_text("75%")
    expect(page.locator("#totals")).to_contain_text("6 hits, 0 joined, 2 misses")
    expect(page.locator("#saved-chart .bar").first).to_be_visible()
    expect(page.locator("#requests")).to_contain_text("llama")
    expect(page.locator("#kernels button")).to_have_count(2)

    page.get_by_label("Search kernels").fill("TANH cpu")
    expect(page.locator("#kernels button")).to_have_count(1)
    page.locator("#kernels button").click()
    text = page.locator("#kernel-text")
    expect(text).to_contain_text("Tanh(")
    page.get_by_role("button", name="Info JSON").click()
    expect(text).to_contain_text("op_desc")
    assert [op["name"] for op in json.loads(text.inner_text())["op_desc"]] == ["Add", "Tanh"]
    page.get_by_role("button", name="Generated code").click()
    expect(text).to_contain_text("ret")
    screenshot(page, "kernel")


def test_names_are_shown_as_text(serve, visit):
    server = serve("--max-nodes=2")
    too_large = server.graph("Exp(Neg(Tanh(x)))")
    server.kiln("compile", too_large, check=False, KILN_JOB=MARKUP, KILN_RANK="<i>7")
    page = visit(server)
    page.get_by_role("button", name="Errors").click()
    for text in (MARKUP, "<i>7", "--max-nodes=2"):
        expect(page.locator("#requests")).to_contain_text(text)
    page.get_by_label("Search kernels").fill(MARKUP)
    expect(page.locator("#kernels")).to_have_text("No kernel matches.")
    expect(page.locator("main img, main b, #requests i")).to_have_count(0)
    screenshot(page, "errors")


def test_it_asks_for_a_token_and_keeps_names_for_admins(serve, visit, tmp_path):
    (tmp_path / "tokens").write_text(f"{ADMIN} admin\n{RANK} compile <u>trainer</u>\n")
    server = serve(f"--tokens-file={tmp_path}/tokens")
    server.kiln("compile", server.graph("Exp(x)"), KILN_TOKEN=RANK)
    page = visit(server)

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()

    sign_in("wrong")
    expect(page.locator("#refusal")).to_contain_text("token")
    expect(page.locator("main")).to_be_hidden()
    screenshot(page, "sign-in")

    sign_in(RANK)
    expect(page.locator("#totals")).to_contain_text("1 miss")
    expect(page.locator("#requests")).to_contain_text("admin role")
    expect(page.locator("#kernels")).to_contain_text("admin role")

    page.get_by_role("button", name="Sign out").click()
    sign_in(ADMIN)
    expect(page.locator("#requests")).to_contain_text("<u>trainer</u>")
    page.reload()
    expect(page.locator("#kernels button")).to_have_count(1)
    assert ADMIN not in page.content()
