// What the agent does between calls, and what waits for its owner.
import "./nav.js";
import "./sign-in.js";
import "./unfinished.js";
import { api, read, sleep } from "./api.js";
import { action, askEntry, entry } from "./asks.js";
import { byId, element, linkTo, notice } from "./dom.js";
import { facts, when } from "./words.js";

const POLL_MS = 3000;
const EXCERPT = 400;
const link = (text, href) => Object.assign(element("a", "", text), { href });

async function change(list, path, options) {
  await api(`/v1/desk/${path}`, options).then(() => notice("change"), (error) => notice("change", error.message));
  byId(`${list}-title`).focus();
  await refresh();
}

const remove = (list, { id }, name) => action(name, () => change(list, `jobs/${id}`, { method: "DELETE" }));
const ROWS = {
  asks: (ask) => askEntry(ask, (yes) => change("asks", `asks/${ask.id}`, { method: "POST", json: { yes } })),
  timers: (job) => entry(when(job.at), job.repeat === "never" ? "once" : job.repeat, [job.subject, job.content], [remove("timers", job, "Cancel")]),
  events(job) {
    const { id, at, source, sender, subject, content, question, status, outcome, call_id } = job;
    const isOver = !["waiting", "running"].includes(status);
    const controls = [call_id && link("Record", `calls.html${linkTo({ call: call_id })}`), isOver && link("Carry on", `../?thread=${id}`), isOver && remove("events", job, "Delete")];
    return entry(facts(when(at), source, sender), status, [subject, question ?? content.slice(0, EXCERPT), outcome && `→ ${outcome}`], controls.filter(Boolean));
  },
};

/** A row that has not changed stays, and so does its focus. */
async function refresh({ quiet = true } = {}) {
  const desk = await read("/v1/desk", { quiet }).catch((error) => notice("server", error.message));
  if (!desk) return;
  notice("server");
  for (const [name, make] of Object.entries(ROWS)) {
    const list = byId(name);
    const wanted = new Map(desk[name].map((item) => [JSON.stringify(item), item]));
    for (const row of [...list.children]) if (!wanted.has(row.shows)) row.remove();
    [...wanted].forEach(([shows, item], index) => {
      if (list.children[index]?.shows !== shows) list.insertBefore(Object.assign(make(item), { shows }), list.children[index] ?? null);
    });
  }
}

for (await refresh({ quiet: false }); ; await refresh()) await sleep(POLL_MS);
