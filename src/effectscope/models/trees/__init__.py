"""Any library's trees in one array form."""
