// One past call: what came of it, what was said, and its recording.
import { api, callPath, read } from "./api.js";
import { bubble, cutMark } from "./captions.js";
import { byId, element, reveal } from "./dom.js";
import { headline, result } from "./result.js";
import { addWaterfall, clearWaterfalls } from "./waterfall.js";
import { NOTES, facts, label, length, listed, money, when } from "./words.js";

const player = byId("player");
let open = null; // its id
let recording = null;

export async function showRecord(id) {
  if (id === open) return;
  [open, recording] = [id, null];
  byId("record").hidden = byId("timing").hidden = player.hidden = true;
  player.pause();
  URL.revokeObjectURL(player.src);
  if (!id) return;
  const call = await read(`${callPath(id)}?heard=true`).catch((error) => {
    open = null;
    throw error;
  });
  if (id !== open) return;
  byId("title").textContent = facts(when(call.started ?? call.at), call.outcome ? headline(call) : label(call.end_reason ?? call.status));
  byId("facts").textContent = facts(call.number ?? call.to, call.id, call.cost && `cost ${money(call.cost)}`);
  byId("listen").hidden = !call.has_audio;
  byId("result").replaceChildren(...outcome(call));
  byId("transcript").replaceChildren(...transcript(call));
  clearWaterfalls();
  for (const { kind, data } of call.events) if (kind === "trace") addWaterfall(data);
  byId("record").hidden = byId("timing").hidden = false;
  reveal(byId("title"));
}

function outcome(call) {
  const { summary, extracted } = call.events.find(({ kind }) => kind === "summed")?.data ?? {};
  const goal = call.goal && element("p", "", element("b", "", "Goal: "), call.goal);
  const told = call.outcome ? result(call) : [summary && element("p", "", summary)];
  return [goal, ...told, extracted && element("p", "", listed(extracted))].filter(Boolean);
}

function transcript({ events, to, status, has_audio }) {
  const them = to ? "Them" : "Caller";
  let previous = 0; // an older record has only the time at which each line ended
  const said = (side, name, text, { began = previous, at }, ...marks) => {
    const row = bubble(side, name, text || element("span", "unheard", "Words not kept"), ...marks);
    if (has_audio) {
      row.dataset.from = began;
      row.firstChild.append(Object.assign(element("button", "time", length(began)), { ariaLabel: `Play from ${length(began)}` }));
    }
    previous = at;
    return row;
  };
  const line = {
    caller: (data) => said("caller", them, data.text, data),
    typed: (data) => said("caller", `${them}, typing`, data.text, { began: data.at, ...data }),
    agent: (data) => (data.status === "cancelled" ? data.heard && said("agent", "Agent", data.heard, data, " ", cutMark()) : said("agent", "Agent", data.heard, data)),
    task: (data) => data.status !== "running" && facts(label(data.tool), data.in_doubt ? "In doubt" : label(data.status), listed(data.arguments ?? {}), data.message),
    notice: ({ source, content }) => facts("Outside event", source, content),
    ...NOTES,
  };
  const lines = [...events.map(({ kind, data }) => line[kind]?.(data)), status === "cut" && "The call was cut here: its server stopped."];
  return lines.filter(Boolean).map((row) => (typeof row === "string" ? element("li", "note", row) : row));
}

/** An <audio> element cannot send the key, so the file is fetched for it. */
export async function playFrom(seconds) {
  const fetched = (recording ??= api(`${callPath(open)}/audio`).then((response) => response.blob()));
  const file = await fetched.catch((error) => {
    recording = null;
    throw error;
  });
  if (fetched !== recording) return;
  if (player.hidden) player.src = URL.createObjectURL(file);
  [player.hidden, byId("listen").hidden] = [false, true];
  if (!player.readyState) await new Promise((resolve) => (player.onloadedmetadata = resolve));
  player.currentTime = seconds;
  await player.play().catch(() => {}); // it was paused meanwhile
}
