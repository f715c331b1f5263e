"""The paper's protocol: certified hops from cell to cell."""
