"""Convert and encode the inputs of `align`."""
