"""What only the two papers need: their datasets, downloads, stand-ins, tables and figures."""
