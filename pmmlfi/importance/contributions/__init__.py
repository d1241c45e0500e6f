"""How much each field adds to each row's prediction."""
