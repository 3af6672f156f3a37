SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // Its default sends the document's address to swagger.io.
  validatorUrl: null,
  // It would put a link inside each operation's button, which screen readers cannot present.
  plugins: [({ React }) => ({ components: { DeepLink: ({ text }) => React.createElement("span", null, text) } })],
});
