// <script src="https://HOST/page/widget.js" defer></script> puts a call button on a site. docs/building.md has the rest.
{
  const { src, dataset } = document.currentScript;
  import(new URL("widget-button.js", src)).then(
    ({ addButton }) => addButton(dataset),
    () => console.error(`Antiphon's widget did not load. Is ${location.origin} in the server's widget_origins?`),
  );
}
