"""Charts as plain plotly.js data, so plotly's own package is loaded only for `Chart.figure`."""
