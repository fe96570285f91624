"""Jobs: enqueuing, leasing and finishing them."""
