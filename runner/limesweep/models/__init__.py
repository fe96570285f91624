"""Any model behind one interface: wrapping, training, storing and recognising it."""
