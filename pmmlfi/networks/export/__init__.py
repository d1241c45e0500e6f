"""A Keras network as a PMML NeuralNetwork."""
