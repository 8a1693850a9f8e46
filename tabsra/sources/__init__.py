"""Find a project's data in files, folders, remote stores or a database."""
