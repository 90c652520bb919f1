"""The lab: a real API server, real CNI plugins and nodes made of network namespaces."""
