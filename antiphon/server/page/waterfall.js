import { byId, element } from "./dom.js";
import { ms } from "./words.js";

const MAX_TURNS = 100;
const LEAD_SHARE = 0.4; // how much of the time before the caller's last sound is drawn, as a share of the gap
const LABELS = {
  partial: "Live transcript",
  prefill: "Prefill",
  end_of_turn: "End of turn",
  asr: "Transcribe",
  turn_score: "Turn score",
  queue: "Queue",
  first_token: "First token",
  first_phrase: "First phrase",
  tts: "Synthesise",
  model: "Model",
  hold: "Hold",
  playout: "Playout",
};

const turns = byId("turns");
let gaps = [];

export function clearWaterfalls() {
  gaps = [];
  turns.replaceChildren();
  byId("median").textContent = "";
}

export function addWaterfall(trace) {
  const newest = turns.firstChild;
  if (newest) newest.open = false;
  const turn = element("details", "turn", summary(trace), chart(trace), footnote(trace));
  turn.open = true;
  turns.prepend(turn);
  turns.children[MAX_TURNS]?.remove();

  gaps = [...gaps, trace.gap_ms].sort((a, b) => a - b);
  const median = (gaps[Math.floor((gaps.length - 1) / 2)] + gaps[Math.floor(gaps.length / 2)]) / 2;
  byId("median").textContent = gaps.length > 1 ? `median ${ms(median)}` : "";
}

function summary({ turn, spans, gap_ms }) {
  const strip = element("span", "track", ...spans.map((span) => bar(span, 0, gap_ms)));
  return element("summary", "", element("span", "", `Turn ${turn}`), strip, element("strong", "gap", ms(gap_ms)));
}

function chart({ spans, overlaps, gap_ms, hidden = [] }) {
  const from = Math.max(-gap_ms * LEAD_SHARE, Math.min(0, ...overlaps.map((span) => span.start_ms)));
  const early = [...new Set(overlaps.map((span) => span.name))].map((name) =>
    overlaps.filter((span) => span.name === name).map((span) => ({ ...span, speculative: true })),
  );
  const groups = [...early, ...spans.map((span) => [span])];
  const list = element("ol", "spans", ...groups.map((group) => row(group, from, gap_ms)));
  for (const name of hidden) {
    const label = element("span", "", LABELS[name] ?? name);
    list.append(element("li", "overlap", label, element("span", "track"), element("span", "time", "hidden")));
  }
  const node = element("div", "", list, element("p", "axis", element("span", "", "your last sound")));
  node.style.setProperty("--zero", percent(-from, gap_ms - from));
  return node;
}

function row(spans, from, to) {
  const [{ name, speculative, start_ms }] = spans;
  const total = spans.reduce((sum, span) => sum + span.end_ms - span.start_ms, 0);
  const label = element("span", "", LABELS[name] ?? name);
  if (speculative) label.append(element("span", "unseen", ", speculative"));
  const bars = spans.filter((span) => span.end_ms > from).map((span) => bar(span, from, to));
  const cells = [label, element("span", "track", ...bars), element("span", "time", ms(total))];
  return element("li", start_ms < 0 ? "overlap" : "", ...cells);
}

function bar({ name, start_ms, end_ms, speculative }, from, to) {
  const start = Math.max(start_ms, from);
  const node = element("span", speculative ? "bar speculative" : "bar");
  node.dataset.stage = name;
  node.style.left = percent(start - from, to - from);
  node.style.width = percent(Math.min(end_ms, to) - start, to - from);
  return node;
}

function footnote({ spans, overlaps, drafts, draft_hit, wasted_tokens, passages }) {
  const note = element("p", "footnote");
  if (overlaps.length || spans.some((span) => span.speculative)) {
    note.append(element("span", "key", element("span", "bar speculative"), "Begun before your turn was over"));
  }
  if (drafts) {
    const wasted = wasted_tokens ? `, ${wasted_tokens} tokens wasted` : "";
    note.append(element("span", "", `Draft ${draft_hit ? "kept" : "discarded"}${wasted}`));
  }
  if (passages?.length) note.append(element("span", "", `Knowledge: ${passages.join("; ")}`));
  return note;
}

const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;
