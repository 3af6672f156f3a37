// Draws each chart from the JSON beside it, one at a time so that the page stays responsive.
(async () => {
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  };
  // On a touch screen, dragging must scroll the page.
  const touch = matchMedia("(pointer: coarse)").matches;
  for (const plot of document.querySelectorAll(".plot")) {
    const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
    if (touch) layout.dragmode = false;
    await Plotly.newPlot(plot, data, layout, touch ? { ...config, displayModeBar: false } : config);
    plot.classList.add("drawn");
    await new Promise((resolve) => setTimeout(resolve));
  }
})();
