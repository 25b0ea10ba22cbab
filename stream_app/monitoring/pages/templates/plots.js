function drawPlots() {
  for (const source of document.querySelectorAll("script.figure")) {
    const {data, layout} = JSON.parse(source.textContent);
    Plotly.react(source.previousElementSibling, data, layout, {responsive: true, displayModeBar: false});
  }
}
drawPlots();
