"""The processes of a server: the supervisor, its roles, and how it knows that they are well."""
