"""The project file: what a person decides about a model before it is trained."""

from tabsra.project.file import load_project, parse_project, project_text
from tabsra.project.policy import Policy
from tabsra.project.settings import ModelSettings, Project

__all__ = ["ModelSettings", "Policy", "Project", "load_project", "parse_project", "project_text"]
