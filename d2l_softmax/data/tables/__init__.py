"""Tables: a file or DataFrame, its cells, the roles of its columns, and their encoding."""
