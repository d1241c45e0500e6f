"""From any feature to the fields that it is made of."""
