-- Waits for the right to read and write gates and lanes. Returns the catalog's revision when they were last all woken.
SELECT revision FROM engine_gatekeeper WHERE id = 1 FOR NO KEY UPDATE
