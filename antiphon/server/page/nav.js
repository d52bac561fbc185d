// The links between the server's own pages.
import { served } from "./api.js";
import { element } from "./dom.js";

const PAGES = { "Talk": "/", "Telephone": "/page/phone.html", "Past calls": "/page/calls.html", "Desk": "/page/desk.html" };

const links = Object.entries(PAGES).map(([name, path]) => Object.assign(element("a", "", name), { href: served(path) }));
links.find((link) => link.pathname === location.pathname)?.setAttribute("aria-current", "page");
document.querySelector(".masthead h1").after(element("nav", "", ...links));
