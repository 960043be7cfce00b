// Does to a page what a visitor could: causes every event on every element, and clicks each one.
(async () => {
  // The browser's own list of events. An SVG animation and a few others know more than it says.
  const eventsOf = (target) => {
    const names = new Set(target.getAttributeNames?.());
    for (const name in target) names.add(name);
    return [...names].filter((name) => name.startsWith("on")).map((name) => name.slice(2));
  };

  const use = (view) => {
    for (const target of [view, ...view.document.querySelectorAll("*")]) {
      for (const name of eventsOf(target)) target.dispatchEvent(new view.Event(name));
      // Only a mouse's click follows a link or submits a form.
      target.dispatchEvent(new view.MouseEvent("click", { bubbles: true, cancelable: true }));
      if (target.contentDocument) use(target.contentWindow);
    }
  };
  use(window);

  // Each timer waits for the tasks before it, so a busy machine cuts none of them short.
  for (let turn = 0; turn < 10; turn++) await new Promise((resolve) => setTimeout(resolve, 10));
})()
