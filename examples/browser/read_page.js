// What is in the window: its text, and the elements that can be used.
() => {
  const USABLE = `a[href], button, input, select, textarea, summary, [onclick], [contenteditable=true],
    [role=button], [role=link], [role=checkbox], [role=tab], [role=menuitem], [role=option]`;
  const BUTTONS = ["submit", "image", "button", "reset"], TICKED = ["checkbox", "radio"];
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const inWindow = (box) => box.width > 0 && box.bottom > 0 && box.top < innerHeight && box.right > 0 && box.left < innerWidth;
  const visible = (node) => node.checkVisibility({ visibilityProperty: true });
  const isField = (node) => node.matches("input, select, textarea") && !BUTTONS.includes(node.type);

  // A "show password" button changes the field's type, so remember what it was.
  const secrets = (window[Symbol.for("secret fields")] ??= new WeakSet());
  for (const node of document.querySelectorAll("input"))
    if (node.type === "password" || /password|one-time-code/.test(node.autocomplete)) secrets.add(node);

  const nameOf = (node) => {
    const label = node.labels?.[0]?.cloneNode(true);
    label?.querySelectorAll("select, textarea").forEach((inner) => inner.remove());
    const named = document.getElementById(node.getAttribute("aria-labelledby"))?.textContent;
    const own = isField(node) ? [node.placeholder] : [node.innerText, node.value, node.querySelector("img")?.alt];
    const names = [node.ariaLabel, named, label?.textContent, ...own, node.title, node.name, "unnamed"];
    return names.map((name) => tidy(String(name ?? ""))).find(Boolean).slice(0, 60);
  };
  const valueOf = (node) => {
    if (secrets.has(node)) return "";
    if (TICKED.includes(node.type)) return node.checked ? "ticked" : "";
    if (node.matches("select")) return [...node.selectedOptions].map((option) => option.label).join(", ");
    return isField(node) ? node.value : node.isContentEditable ? node.innerText : "";
  };
  const kindOf = (node) => {
    if (secrets.has(node)) return "password";
    if (node.matches("select")) return "menu";
    if (TICKED.includes(node.type)) return "checkbox";
    if (isField(node) || node.isContentEditable) return "field";
    return node.matches("a") ? "link" : "button";
  };

  const nodes = [...document.querySelectorAll(USABLE)].filter(
    (node) => visible(node) && inWindow(node.getBoundingClientRect()) && !node.matches(":disabled, [type=file]"),
  );
  const elements = nodes.map((node) => {
    const { form } = node, { left, top, right, bottom } = node.getBoundingClientRect();
    const fields = [...(form?.elements ?? [])].filter((each) => isField(each) && each.type !== "hidden");
    // A field named "method" or "action" hides the form's property of that name.
    const setting = (name) => node.getAttribute(`form${name}`) ?? form?.getAttribute(name) ?? "";
    const posts = setting("method").toLowerCase() === "post";
    const submits = form && ["submit", "image"].includes(node.type);
    return {
      name: nameOf(node),
      kind: kindOf(node),
      value: valueOf(node),
      href: node.getAttribute("href")?.startsWith("#") ? "" : String(node.href ?? ""),
      options: [...(node.options ?? [])].map((option) => option.label),
      box: [left, top, right, bottom],
      searches: kindOf(node) === "field" && !posts && (node.type === "search" || (node.matches("input") && fields.length === 1)),
      posts_to: submits && posts ? (URL.parse(setting("action"), document.baseURI)?.href ?? "").split("#")[0] : "",
      entries: isField(node) ? [] : fields.filter(valueOf).map((each) => `${nameOf(each)}: ${valueOf(each)}`),
      missing: submits && !form.noValidate && !node.formNoValidate
        ? fields.filter((each) => each.willValidate && !each.validity.valid).map(nameOf) : [],
    };
  });

  const words = [], blocks = new Map(), range = document.createRange();
  const walker = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = walker.currentNode, parent = text.parentElement;
    range.selectNode(text);
    if (parent.closest(`${USABLE}, label`) || !visible(parent) || !inWindow(range.getBoundingClientRect())) continue;
    words.push(text.data);
    const block = parent.closest("p, li, tr, div, body");
    if (!parent.closest("h1")) blocks.set(block, `${blocks.get(block) ?? ""} ${text.data}`);
  }
  const below = scrollY + innerHeight < document.documentElement.scrollHeight - 1;
  const title = tidy(document.title).slice(0, 60), paragraphs = [...blocks.values()].map(tidy).filter(Boolean);
  return { nodes, seen: { title, text: tidy(words.join(" ")), paragraphs, elements, above: scrollY > 0, below } };
}
