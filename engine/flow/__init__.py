"""Flow control: the keys, rates and limits that decide when a function may run."""
