"""A made-up town's site, on loopback, for the agent to practise on. Run this file to serve it."""

import threading
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import parse_qsl, urlsplit

PORT = 8800
WEATHER = {
    "San Francisco": "16 degrees and foggy",
    "Lisbon": "24 degrees and sunny",
    "Oslo": "3 degrees and snowing",
    "Nairobi": "27 degrees and cloudy",
}
BOOKS = {"Salt Roads": ("Imre Vask", 7), "The Glass Orchard": ("Nell Adeyo", 12)}
PRICES = {"Kettle": 30, "Teapot": 18, "Candle": 4, "Umbrella": 15}
BIN_DAYS = {"Harbour Road": "Tuesday", "Elm Close": "Friday"}
DOCTORS = {"Marlow": ("Wednesday", 5), "Ibarra": ("Monday", 9)}
DAYS = "Friday", "Saturday", "Sunday"
PLANTS = {"Fern": 9, "Rose": 14, "Lavender": 6}


def link(href: str, text: str) -> str:
    return f'<p><a href="{href}">{text}</a></p>'


def box(label: str, kind: str = "text") -> str:
    return f'<p><label>{label} <input name="{label.lower()}" type="{kind}" required></label></p>'


def menu(label: str, *options: object) -> str:
    listed = "".join(f"<option>{option}</option>" for option in options)
    return f'<p><label>{label} <select name="{label.lower()}">{listed}</select></label></p>'


def form(method: str, action: str, button: str, *fields: str) -> str:
    return f'<form method="{method}" action="{action}">{"".join(fields)}<button>{button}</button></form>'


SECTIONS = {
    "/weather": ("Weather", form("get", "/weather", "Search", box("City"))),
    "/library": ("Library", form("get", "/library", "Search", box("Title"))),
    "/shop": ("Shop", "".join(link(f"/item?name={name}", name) for name in PRICES)),
    "/table": ("Book a table", form("post", "/table", "Book", box("Name"), menu("Guests", 1, 2, 3, 4))),
    "/repair": ("Report a problem", form("post", "/repair", "Send", box("Street"), box("Problem"))),
    "/newsletter": ("Newsletter", form("post", "/newsletter", "Sign up", box("Name"))),
    "/bins": ("Bin collections", form("get", "/bins", "Find", box("Road"))),
    "/doctors": ("Doctors", form("get", "/doctors", "Find", box("Surname"))),
    "/plants": ("Garden centre", "".join(link(f"/item?name={name}", name) for name in PLANTS)),
    "/court": ("Tennis courts", form("post", "/court", "Reserve", box("Player"), menu("Day", *DAYS))),
    "/lost": ("Lost property", form("post", "/lost", "Submit", box("Item"), box("Place"))),
}
RECEIPTS = {
    "/table": "Your table is booked.",
    "/repair": "Your report has been sent.",
    "/newsletter": "You are signed up.",
    "/court": "The court is reserved.",
    "/lost": "We will look out for it.",
    "/order": "Your order has been placed.",
}


class TownSite(ThreadingHTTPServer):
    """It has one visitor, and so one basket."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Visit)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = dict(SECTIONS)
        self.redirects: dict[str, str] = {}
        self.reset()

    def reset(self) -> None:
        self.basket: list[str] = []
        self.changes: list[str] = []
        self.visits: list[tuple[str, str]] = []  # path and cookie

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def page(self, path: str, query: dict[str, str]) -> tuple[str, str] | None:
        """Its title and its body."""
        match path, query:
            case "/", _:
                return "Larkfield", "".join(link(href, title) for href, (title, _) in SECTIONS.items())
            case "/weather", {"city": wanted}:
                found = [f"{city}: {now}." for city, now in WEATHER.items() if city.lower() in wanted.lower()]
                return "Weather", f"<p>{' '.join(found) or 'No such city.'}</p>{SECTIONS[path][1]}"
            case "/library", {"title": wanted}:
                found = [
                    link(f"/book?title={book}", book) for book in BOOKS if wanted.lower() in book.lower()
                ]
                return "Library", f"<p>Books found: {len(found)}.</p>{''.join(found) or SECTIONS[path][1]}"
            case "/book", {"title": title} if title in BOOKS:
                return title, "<p>Written by {}. It is on shelf {}.</p>".format(*BOOKS[title])
            case "/bins", {"road": wanted}:
                days = [day for road, day in BIN_DAYS.items() if road.lower() in wanted.lower()]
                return "Bin collections", f"<p>Collection day: {''.join(days) or 'not known'}.</p>"
            case "/doctors", {"surname": wanted}:
                found = [link(f"/doctor?name={n}", f"Dr {n}") for n in DOCTORS if n.lower() in wanted.lower()]
                return "Doctors", f"<p>Matches: {len(found)}.</p>{''.join(found) or SECTIONS[path][1]}"
            case "/doctor", {"name": name} if name in DOCTORS:
                return f"Dr {name}", "<p>Sees patients every {}, in room {}.</p>".format(*DOCTORS[name])
            case "/item", {"name": name} if price := (PRICES | PLANTS).get(name):
                fields = f'<input type="hidden" name="item" value="{name}">', menu("Quantity", 1, 2, 3)
                return name, f"<p>{price} dollars.</p>{form('post', '/basket', 'Add to basket', *fields)}"
            case "/basket", _ if self.basket:
                held = escape(", ".join(self.basket))
                return "Basket", f"<p>In your basket: {held}.</p>{form('post', '/order', 'Place order')}"
            case "/basket", _:
                return "Basket", "<p>Your basket is empty.</p>"
            case "/thanks", {"for": action} if action in RECEIPTS:
                return "Thank you", f"<p>{RECEIPTS[action]}</p>"
        return self.pages.get(path)

    def submit(self, path: str, values: dict[str, str]) -> str:
        """Returns where to go next."""
        self.changes.append(f"{path[1:]}: {', '.join(values.values())}".lower().removesuffix(": "))
        if path == "/basket":
            self.basket.append(f"{values.get('quantity')} {values.get('item')}")
            return path
        if path == "/order":
            self.basket.clear()
        return f"/thanks?for={path}"


class Visit(BaseHTTPRequestHandler):
    server: TownSite

    def do_GET(self) -> None:
        self.server.visits.append((self.path, self.headers.get("Cookie", "")))
        url = urlsplit(self.path)
        if elsewhere := self.server.redirects.get(url.path):
            return self.answer(303, location=elsewhere)
        page = self.server.page(url.path, dict(parse_qsl(url.query)))
        title, body = page or ("Not found", "")
        head = f"<!doctype html><title>{title}</title><body style='font: 18px sans-serif; margin: 2em'>"
        home = link("/", "Home") if url.path != "/" else ""
        self.answer(200 if page else 404, f"{head}<h1>{title}</h1>{body}{home}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        self.answer(303, location=self.server.submit(self.path, dict(parse_qsl(body))))

    def answer(self, status: int, html: str = "", location: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        if location:
            self.send_header("Location", location)
        with suppress(ConnectionError):  # the browser has moved on
            self.end_headers()
            self.wfile.write(html.encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    with TownSite(PORT) as site, suppress(KeyboardInterrupt):
        print(f"Serving {site.url}", flush=True)
        threading.Event().wait()
