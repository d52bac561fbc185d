"""Values that are dictated: phone numbers, codes, addresses and spelt names."""
