const domNode = document.getElementById("reference");
// With no validator, the page asks nothing of any other host.
SwaggerUIBundle({ domNode, url: domNode.dataset.url, validatorUrl: null, deepLinking: true });
