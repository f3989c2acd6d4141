from .items import letter_similarity as letter_similarity
from .items import probe_nonwords as probe_nonwords
from .lists import WordLists as WordLists
from .lists import word_lists as word_lists
from .published import BABOONS as BABOONS
from .published import published_curves as published_curves
from .published import published_individuals as published_individuals
from .schedule import baboon_schedule as baboon_schedule
