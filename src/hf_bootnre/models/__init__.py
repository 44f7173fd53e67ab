"""Both models. These files are saved with the weights, so they import only their siblings."""
