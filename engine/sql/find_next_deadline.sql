-- Seconds until a router next has something to do by the clock. Takes no locks.
SELECT date_part('epoch', min(due_at) - clock_timestamp()) FROM engine_deadline
