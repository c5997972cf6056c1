"""One file a rule: each turns an event into a finding, or stays silent."""
