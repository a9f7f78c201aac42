"""From a trained network's outputs to decisions. Fitted on stored arrays, without torch."""
