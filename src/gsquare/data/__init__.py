"""Any table in, immutable encoded columns out. All validation of data happens here."""
