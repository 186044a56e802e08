"""Magallanes: a research agent that writes a short, cited report about a ship."""

from magallanes.library import Document, load_documents
from magallanes.model import Model, connect
from magallanes.monolith import Monolith
from magallanes.orchestrator import Orchestrator
from magallanes.task import Task

__all__ = ["Document", "Model", "Monolith", "Orchestrator", "Task", "connect", "load_documents"]
