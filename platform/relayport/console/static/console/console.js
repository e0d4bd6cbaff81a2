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

  // The server acts once whatever is sent; this spares the wait. A download leaves the page in
  // place and sends no event, so the form is freed after a moment. Buttons are never disabled,
  // since a disabled button's value is not sent.
  const BUSY_MILLISECONDS = 2000;
  const free = () => document.querySelectorAll("[aria-busy]").forEach((each) => each.removeAttribute("aria-busy"));
  addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.method !== "post") return;
    const sender = event.submitter ?? event.target;
    if (sender.hasAttribute("aria-busy")) return event.preventDefault();
    sender.setAttribute("aria-busy", "true");
    setTimeout(() => sender.removeAttribute("aria-busy"), BUSY_MILLISECONDS);
  });
  addEventListener("pageshow", free);

  const addSearch = (select) => {
    const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "⌕" });
    box.ariaLabel = select.labels[0]?.textContent ?? select.name;
    select.before(box);
    const search = async () => {
      const { appLabel, modelName, fieldName, tenant } = select.dataset;
      const term = box.value;
      const query = new URLSearchParams({ app_label: appLabel, model_name: modelName, field_name: fieldName, tenant, term });
      const { results } = await (await fetch(`${select.getAttribute("data-ajax--url")}?${query}`)).json();
      if (box.value !== term) return;
      const kept = [...select.options].filter((option) => option.selected || !option.value);
      if (!select.multiple && !kept.length) kept.push(new Option("", "", true, true));
      const found = results.filter(({ id }) => !kept.some((option) => option.value === id));
      select.replaceChildren(...kept, ...found.map(({ id, text }) => new Option(text, id)));
    };
    box.addEventListener("input", search);
    for (const type of ["pointerenter", "focus"]) select.addEventListener(type, search, { once: true });
  };

  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll("select[data-ajax--url]:enabled").forEach(addSearch);
    // Otherwise a reload would post the form again and make a second secret.
    const secret = document.querySelector("[data-shown-once]");
    if (secret) history.replaceState(null, "", secret.dataset.shownOnce);
  });
})();
