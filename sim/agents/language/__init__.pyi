from .features import architecture as architecture

AGENTS: dict[str, str]
