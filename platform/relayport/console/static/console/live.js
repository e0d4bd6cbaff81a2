// Fetches the page again while it has [data-live], and puts the new parts in place.
(() => {
  const PARTS = ["main > .heading .buttons", "#live"];
  const PAUSE_MS = 2000;

  const update = async () => {
    const response = document.hidden ? null : await fetch(location.href).catch(() => null);
    if (response && response.status < 500) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.querySelector("#live")) return location.reload();
      for (const part of PARTS) {
        const [shown, fresh] = [document.querySelector(part), page.querySelector(part)];
        if (!shown.isEqualNode(fresh)) shown.replaceWith(fresh);
      }
    }
    if (document.querySelector("[data-live]")) setTimeout(update, PAUSE_MS);
  };
  setTimeout(update, PAUSE_MS);
})();
