"""How a prediction moves with each field, and with pairs of fields."""
