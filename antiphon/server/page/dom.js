export const byId = (id) => document.getElementById(id);

/** Strings among the children become text nodes, so nothing from the server is parsed as HTML. */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Screen readers repeat a live region whenever it is written to, even with the same text. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Tells screen readers, and shows nothing. */
export function announce(text) {
  const announcer = byId("announcer");
  announcer.append(element("p", "", text));
  if (announcer.children.length > 5) announcer.firstChild.remove();
}

/** On a narrow screen, what a tap has changed may be out of sight. */
export function reveal(heading) {
  heading.focus({ preventScroll: true });
  heading.closest("section").scrollIntoView({ block: "nearest" });
  heading.scrollIntoView({ block: "nearest" });
}

/** What the address holds after its #. */
export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (fields) => `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;

const notices = new Map();

/** Each cause has one notice, which an empty text takes away. */
export function notice(cause, text = "") {
  notices.set(cause, text);
  setText(byId("notice"), [...new Set(notices.values())].filter(Boolean).join(" "));
}
