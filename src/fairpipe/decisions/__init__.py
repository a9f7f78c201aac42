"""From any base's outputs to decisions. Fitted on stored arrays, without torch."""
