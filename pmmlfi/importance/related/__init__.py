"""How well some columns can be predicted from others."""
