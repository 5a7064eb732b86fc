from .batch import Transition as Transition
from .learners import Learner as Learner
from .parallel import ParallelEnv as ParallelEnv
from .policies import Observed as Observed
from .policies import Repaired as Repaired
from .policies import Task as Task
from .single import Env as Env
from .vector import VectorEnv as VectorEnv
