// The figures of the calls that match. Each leads to the calls behind it.
import { byId, element, linkTo } from "./dom.js";
import { label, money, ms } from "./words.js";

const STEP_MS = 500;

export function showOverview({ calls, outcomes, interruptions, failed_tools, cost, days }, filters) {
  const link = (narrower, ...parts) => element("li", "", Object.assign(element("a", "", ...parts), { href: linkTo({ ...filters, ...narrower }) }));
  const figure = (value, name, having) => link({ having }, element("strong", "", value), " ", name);
  byId("figures").replaceChildren(
    figure(calls.toLocaleString(), "Calls", filters.having),
    figure(interruptions.toLocaleString(), "Interruptions", "interruptions"),
    figure(failed_tools.toLocaleString(), "Failed tools", "failed_tools"),
    figure(cost ? money(cost) : "–", "Cost", "cost"),
  );
  const endings = Object.entries(outcomes).map(([outcome, count]) =>
    link({ outcome }, element("span", "", label(outcome)), element("span", "track", bar("", "width", count / calls)), count.toLocaleString()),
  );
  byId("outcomes").replaceChildren(...endings);

  const top = Math.ceil(Math.max(1, ...days.map((day) => day.gap_p95_ms)) / STEP_MS) * STEP_MS;
  const columns = days.map(({ day, calls, gap_p50_ms: p50, gap_p95_ms: p95 }) => {
    const name = new Date(`${day}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });
    const column = link({ day }, bar("p95", "height", p95 / top), bar("p50", "height", p50 / top));
    const times = p50 === null ? "no turn was timed" : `median ${ms(p50)}, 95th percentile ${ms(p95)}`;
    column.firstChild.title = column.firstChild.ariaLabel = `${name}: ${calls} ${calls === 1 ? "call" : "calls"}, ${times}`;
    column.dataset.day = name;
    return column;
  });
  byId("days").replaceChildren(...columns);
  byId("scale").replaceChildren(...[top, top / 2, 0].map((value) => element("li", "", ms(value))));
  byId("plot").hidden = !days.length;
}

function bar(kind, dimension, share) {
  const node = element("span", `bar ${kind}`);
  node.style[dimension] = `${100 * share}%`;
  return node;
}
