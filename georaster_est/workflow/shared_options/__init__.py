"""The options that several verbs share, alone and in groups. Verbs import this as ``opt``."""

# ruff: noqa: F403
from georaster_est.workflow.shared_options.outputs import *
from georaster_est.workflow.shared_options.sources import *
from georaster_est.workflow.shared_options.tables import *
from georaster_est.workflow.shared_options.training import *
from georaster_est.workflow.shared_options.values import *
