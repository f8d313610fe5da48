"""What the syncer serves and to whom, from variables and an optional TOML file."""

from okf_syncer.settings.model import Settings
from okf_syncer.settings.variables import load_settings

__all__ = ["Settings", "load_settings"]
