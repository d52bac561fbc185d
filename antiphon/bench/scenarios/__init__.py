"""One function for each scenario: it makes its calls and returns figures beside their targets."""
