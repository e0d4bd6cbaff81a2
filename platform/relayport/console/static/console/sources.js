// The import preview's search and tick boxes, and the fields of each kind of credential.
(() => {
  const review = document.querySelector("[data-review]");
  if (review) {
    const boxes = [...review.querySelectorAll("[name=tick]")];
    const count = () => review.querySelector("[data-ticked]")?.replaceChildren(boxes.filter((box) => box.checked).length);
    const search = review.querySelector("[data-narrow]");
    search?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    search?.addEventListener("input", () => {
      const wanted = search.value.trim().toLowerCase();
      for (const row of boxes.map((box) => box.closest("tr"))) row.hidden = !row.textContent.toLowerCase().includes(wanted);
    });
    review.addEventListener("change", ({ target }) => {
      if (target.matches("[data-tick-shown]")) {
        for (const box of boxes) if (!box.closest("tr").hidden) box.checked = target.checked;
      }
      count();
    });
    // Django takes at most 1,000 fields.
    review.addEventListener("formdata", ({ formData }) => {
      for (const name of ["tick", "read"]) formData.set(name, formData.getAll(name).join("\n"));
    });
    count();
  }

  const auth = document.querySelector("select[name=auth]");
  if (auth) {
    const show = () => {
      for (const input of document.querySelectorAll("[data-for-auth]")) {
        input.closest(".field").hidden = !input.dataset.forAuth.split(" ").includes(auth.value);
      }
    };
    auth.addEventListener("change", show);
    show();
  }
})();
