// Past calls. The search and the open call are in the address, so that Back, reload and a shared link work.
import "./nav.js";
import "./sign-in.js";
import "./unfinished.js";
import { api, callPath, read } from "./api.js";
import { address, byId, element, linkTo, notice, reveal } from "./dom.js";
import { showOverview } from "./overview.js";
import { playFrom, showRecord } from "./record.js";
import { facts, label, length, when } from "./words.js";

const form = byId("search");
const list = byId("calls");
let listed = null; // the search that the list is for, as a query
let listing = null; // the request for more of it

function filters() {
  const { call, ...rest } = address();
  return rest;
}

async function follow() {
  const query = `${linkTo(filters()).slice(1)}&timezone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}`;
  const { call } = address();
  byId("overview").hidden = true;
  await Promise.all([query !== listed && search(query), showRecord(call)]);
  byId("overview").hidden = Boolean(address().call);
  markOpen();
}

async function search(query) {
  [listed, listing] = [query, null];
  offerOutcomes([filters().outcome].filter(Boolean));
  for (const field of form.elements) if (field.name) field.value = filters()[field.name] ?? "";
  list.replaceChildren();
  byId("none").textContent = "";
  try {
    await Promise.all([listMore(), sumUp()]);
  } catch (error) {
    listed = null;
    throw error;
  }
}

async function sumUp() {
  const query = listed;
  const overview = await read(`/v1/overview?${query}`);
  if (query !== listed) return;
  offerOutcomes(Object.keys(overview.outcomes));
  showOverview(overview, filters());
}

function offerOutcomes(outcomes) {
  const choice = form.elements.outcome;
  for (const outcome of outcomes) if (![...choice.options].some(({ value }) => value === outcome)) choice.add(new Option(label(outcome), outcome));
}

async function listMore() {
  if (listing) return;
  const request = (listing = read(`/v1/calls?${listed}&before=${encodeURIComponent(list.lastChild?.firstChild.dataset.id ?? "")}`));
  try {
    const { data, has_more } = await request;
    if (request !== listing) return;
    list.append(...data.map(row));
    byId("more").hidden = !has_more;
    byId("none").textContent = Object.keys(filters()).length ? "No call matches." : "No call has been recorded yet.";
    markOpen();
  } finally {
    if (request === listing) listing = null;
  }
}

function row({ id, started, direction, number, transport, status, ended_as, seconds, has_audio, excerpt, goal }) {
  const party = number ? `${direction === "outbound" ? "To" : "From"} ${number}` : transport;
  const about = facts(party, seconds && length(seconds), has_audio && "audio");
  const link = element("a", "", element("span", "", when(started)), element("span", "badge", label(ended_as ?? status)), element("span", "hint", about));
  if (excerpt || goal) link.append(element("span", "excerpt", excerpt || goal));
  link.href = linkTo({ ...filters(), call: id });
  Object.assign(link.dataset, { id, status: ended_as ?? status });
  return element("li", "", link);
}

function markOpen() {
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === address().call ? "true" : null;
}

/** Its neighbour takes its place, in the list and on the screen. */
async function remove() {
  if (!confirm("Delete this call's words, timings and audio for good?")) return;
  await api(callPath(address().call), { method: "DELETE" });
  const gone = list.querySelector("[aria-current]")?.parentNode;
  const next = (gone?.nextSibling ?? gone?.previousSibling)?.firstChild;
  gone?.remove();
  history.replaceState(null, "", next?.href ?? linkTo(filters()));
  await Promise.all([follow(), sumUp()]);
  (next ?? byId("calls-title")).focus();
}

function close() {
  (list.querySelector("[aria-current]") ?? byId("calls-title")).focus();
  location.hash = linkTo(filters());
}

const telling = (action) => (event) =>
  action(event).then(
    () => notice("page"),
    (error) => {
      notice("page", error.message);
      byId("notice").scrollIntoView({ block: "nearest" });
    },
  );

form.onsubmit = (event) => {
  event.preventDefault();
  const wanted = linkTo(Object.fromEntries(new FormData(form)));
  listed = null; // there may be new calls
  if (wanted === (location.hash || "#")) telling(follow)();
  else location.hash = wanted;
};
form.onchange = ({ target }) => target.matches("select") && form.requestSubmit();
form.onreset = () => (location.hash = "");
byId("overview").onclick = ({ target }) => target.closest("a") && reveal(byId("calls-title"));
byId("more").onclick = telling(async ({ detail: clicks }) => clicks > 1 || listMore());
byId("listen").onclick = telling(() => playFrom(0));
byId("transcript").onclick = telling(async ({ target }) => {
  const line = target.closest("[data-from]");
  if (line && getSelection().isCollapsed) await playFrom(Number(line.dataset.from));
});
byId("close").onclick = close;
byId("delete").onclick = telling(remove);
for (const type of ["hashchange", "signed-in"]) addEventListener(type, telling(follow));
telling(follow)();
