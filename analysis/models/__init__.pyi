from .comparison import ModelComparison as ModelComparison
from .comparison import compare_models as compare_models
from .features import architecture as architecture
from .report import sections as sections
from .scores import read_scores as read_scores
from .statistics import contrast as contrast
from .statistics import correlate as correlate
from .statistics import stepwise as stepwise
