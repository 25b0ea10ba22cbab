// One model is open at a time: the one that the address names, else the worst. Each has its figures in a <template>.
const models = new Map([...document.querySelectorAll("template[data-model]")].map(it => [JSON.parse(it.dataset.model), it.content]));

function openModel() {
  const name = new URLSearchParams(location.hash.slice(1)).get("model") ?? models.keys().next().value;
  const content = models.get(name), heading = byId("model");
  if (heading) heading.textContent = content ? `Model ${name}` : `There is no model ${name} in this report`;
  for (const table of document.querySelectorAll("#drift-table, #model-class-table")) {
    const rows = content?.querySelector(`[data-for=${table.id}]`)?.cloneNode(true).children ?? [];
    table.tBodies[0].replaceChildren(...rows);
    arrangeTable(table);
  }
  document.querySelector("#model-table .chosen")?.classList.remove("chosen");
  [...document.querySelectorAll("#model-table a")].find(link => link.textContent === name)?.closest("tr").classList.add("chosen");
  sources.model = content && new Timeline(JSON.parse(content.querySelector("script").textContent));
  zooms.model = null;
  drawPlots("model");
  if (heading && location.hash) {
    heading.scrollIntoView();
    heading.focus({preventScroll: true});
  }
}

sources.overall = new Timeline(readData("overall"));
arrangeTables(document);
drawPlots("overall");
openModel();
addEventListener("hashchange", openModel);
document.addEventListener("click", ({target}) => target.matches("#model-table a") && target.hash === location.hash && openModel());
