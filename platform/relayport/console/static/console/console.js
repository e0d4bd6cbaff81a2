// Every page works without this file, but for copying, suggestions and "select all".
(() => {
  const root = document.documentElement;
  const theme = localStorage.getItem("relayport-theme");
  root.classList.toggle("dark", theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);

  const on = (type, selector, handle) =>
    document.addEventListener(type, (event) => {
      const element = event.target.closest?.(selector);
      if (element) handle(element, event);
    });

  on("click", "[data-toggle-theme]", () =>
    localStorage.setItem("relayport-theme", root.classList.toggle("dark") ? "dark" : "light"));
  on("click", "[data-toggle-menu]", (button) => button.closest(".sidebar").classList.toggle("open"));
  on("click", "[data-confirm]", (button, event) => confirm(button.dataset.confirm) || event.preventDefault());
  on("click", "body", (_, event) => {
    for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(event.target);
  });
  on("change", ".filters select", (select) => select.form.requestSubmit());

  on("click", "[data-copy]", async (button) => {
    const code = button.parentElement.querySelector("code");
    getSelection().selectAllChildren(code);
    // A page served over plain HTTP on a LAN has no clipboard API.
    if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
    else document.execCommand("copy");
    button.lastElementChild.textContent = button.dataset.copy;
  });

  on("change", "[data-select-all]", (all) => {
    for (const box of all.closest(all.dataset.selectAll || "table").querySelectorAll("[type=checkbox]:enabled")) {
      box.checked = all.checked;
    }
  });

  on("input", "[data-suggest]", async (input) => {
    if (!input.list) {
      input.after(Object.assign(document.createElement("datalist"), { id: `${input.id}-choices` }));
      input.setAttribute("list", `${input.id}-choices`);
    }
    const typed = input.value;
    const earlier = "many" in input.dataset ? typed.match(/^(.*,\s*)?/)[0] : "";
    const response = await fetch(`${input.dataset.suggest}?q=${encodeURIComponent(typed.slice(earlier.length))}`);
    const { results } = await response.json();
    if (input.value === typed) input.list.replaceChildren(...results.map((t) => new Option(t.name, earlier + t.slug)));
  });

  addEventListener("DOMContentLoaded", () => {
    // Otherwise a reload would post the form again and make a second secret.
    const secret = document.querySelector("[data-shown-once]");
    if (secret) history.replaceState(null, "", secret.dataset.shownOnce);
  });
})();
