from .scoring import TaskScore as TaskScore
from .scoring import score_task as score_task
