"""Stage 0: find a project's data in files, folders, remote stores or a database."""
