"""Sign-in through a loopback OpenID provider, in Chromium."""

import sys

import pytest
from playwright.sync_api import expect

from tests import pages, services


@pytest.fixture
def provider():
    port = services.free_port()
    people = [
        f'{{"sub": "{name}", "email": "{email}@example.com", "email_verified": {verified}}}'
        for name, email, verified in [("lead", "lead", "true"), ("new", "new", "true"), ("unverified", "lead", "false")]
    ]
    claims = [argument for person in people for argument in ("--user-claims", person)]
    with services.running([sys.executable, "-m", "oidc_provider_mock", "--port", str(port), *claims]):
        services.wait_until(lambda: services.listening(port), "the provider")
        yield f"http://127.0.0.1:{port}"


def through_provider(browser, link, subject):
    page = browser.new_context().new_page()
    # The provider's page names a stylesheet on the internet.
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    page.goto(link)
    page.get_by_role("link", name="Continue with Acme").click()
    page.get_by_role("button", name=subject, exact=True).click()
    return page


def test_a_verified_address_opens_its_account_and_others_need_an_invitation(install, browser, provider):
    names = {"URL": provider, "NAME": "Acme", "CLIENT_ID": "calibrate", "CLIENT_SECRET": "dummy"}
    install.environment |= {f"CALIBRATE_OIDC_{name}": value for name, value in names.items()}
    install.run("token", "lead@example.com", "--project", "p", "--role", "lead")
    with install.serving() as url:
        for subject in ("new", "unverified"):
            expect(through_provider(browser, url, subject).get_by_text("No account here is yours")).to_be_visible()
        lead = through_provider(browser, url, "lead")
        expect(lead.get_by_text("you are a lead")).to_be_visible()
        link = pages.invitation(lead, f"{url}/p/p")
        expect(through_provider(browser, link, "unverified").get_by_text("no verified address")).to_be_visible()
        invited = through_provider(browser, link, "new")
        invited.get_by_role("button", name="Join as new@example.com").click()
        expect(invited.get_by_text("Nothing has been imported yet")).to_be_visible()
        expect(through_provider(browser, url, "new").get_by_text("you are an annotator")).to_be_visible()
