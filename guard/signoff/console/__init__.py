"""The pages where people decide calls and review the log. They decide nothing themselves."""
