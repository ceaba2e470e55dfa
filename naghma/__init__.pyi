from .classify.estimator import LabelPropagator as LabelPropagator
from .errors import NaghmaError as NaghmaError
from .steps.commands import audit as audit
from .steps.commands import label as label
from .steps.export import export as export
from .steps.listen import listen as listen
from .steps.predict import predict as predict
