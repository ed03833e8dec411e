-- Notifies the listening web processes, in the order given. Reads no table; at commit it takes NOTIFY's own lock.
SELECT pg_notify(%(channel)s, piece) FROM unnest(%(pieces)s::text[]) AS piece
