from app_server import app_server
from fakes import fake_models
from playwright.async_api import expect


async def test_each_page_links_to_the_others_and_marks_its_own_link(new_page):
    async with app_server(fake_models()) as server:
        page = await new_page()
        await page.goto(server.url)
        for name in "Telephone", "Past calls", "Desk", "Talk":
            await page.get_by_role("navigation").get_by_role("link", name=name).click()
            await expect(page.locator("nav [aria-current=page]")).to_have_text(name)
