"""The queue of calls that wait for people: its records, its rules and the desk that decides."""
