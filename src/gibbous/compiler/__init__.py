"""Choose the updates for a graph, assemble its sweep, and hand back a Kernel."""
