"""Find the function of `scratch` or `concise` that is wrong, and name its mistake.

`probes` lists every function that training runs, each after the functions that it calls. So the
first one that fails is itself at fault. The known mistakes are those of `functions.formulas`.
"""

from .departures import Departure, at_extremes, first_departure, judge_track
