"""From a finding to a decision: effects by group with their intervals, and a term to take away."""
