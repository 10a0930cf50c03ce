"""The guard's side of the audit log: signing it, and the trail that reviewers read."""
