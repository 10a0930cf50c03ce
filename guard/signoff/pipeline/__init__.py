"""The path of a call. Every way in goes through `pipeline.Pipeline`, and decides nothing itself."""
