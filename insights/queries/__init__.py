"""Users' own SQL, confined by PostgreSQL."""
