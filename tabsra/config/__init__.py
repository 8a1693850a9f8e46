"""The project file: what a person decides about a model before it is trained."""

from tabsra.config.file import load_project, parse_project, project_text
from tabsra.config.model import ModelSettings
from tabsra.config.policy import Policy
from tabsra.config.project import Project

__all__ = ["ModelSettings", "Policy", "Project", "load_project", "parse_project", "project_text"]
