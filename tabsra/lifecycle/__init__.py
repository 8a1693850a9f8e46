"""What is done with a project: draft it, store a version, decide, score, explain and verify.

These are plain functions. The command line calls them directly where Prefect adds nothing.
"""
