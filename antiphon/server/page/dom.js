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
