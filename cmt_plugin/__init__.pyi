from .encoders.ast import ASTEncoder as ASTEncoder
from .encoders.beats import BEATsEncoder as BEATsEncoder
from .encoders.model_files import (
    BirdNETEncoder as BirdNETEncoder,
    OnnxEncoder as OnnxEncoder,
)
from .encoders.whisper import WhisperEncoder as WhisperEncoder
from .errors import InputError as InputError
from .evaluation.postprocessing import ClassFilter as ClassFilter
from .events import Event as Event
from .grid import FrameGrid as FrameGrid
from .hparams.choices import choose as choose
from .inference.onnx_detector import OnnxDetector as OnnxDetector
from .inference.pretrained import SoundEventDetector as SoundEventDetector
from .model.assembly import build_model as build_model
from .model.model import SoundEventModel as SoundEventModel
from .model.weights import load_weights as load_weights
from .nnet.crnn import CRNN as CRNN
from .nnet.dynamic import (
    FrequencyDynamicConvolution as FrequencyDynamicConvolution,
    MultiDimensionalDynamicConvolution as MultiDimensionalDynamicConvolution,
)
from .nnet.features import MelMagnitudes as MelMagnitudes
from .semisup.brain import MeanTeacherBrain as MeanTeacherBrain
from .semisup.ema import ExponentialMovingAverage as ExponentialMovingAverage
from .semisup.losses import (
    ConfidentConsistencyLoss as ConfidentConsistencyLoss,
    MSEConsistencyLoss as MSEConsistencyLoss,
)
from .semisup.matched import MatchedPseudoLabeler as MatchedPseudoLabeler
from .semisup.method import Method as Method
from .semisup.prediction import (
    Prediction as Prediction,
    Views as Views,
    mean_over_clips as mean_over_clips,
)
from .semisup.pseudo_labels import (
    ConfidentPseudoLabeler as ConfidentPseudoLabeler,
    PseudoLabels as PseudoLabels,
)
from .semisup.ramps import sigmoid_ramp as sigmoid_ramp
from .semisup.summary import TrainingSummary as TrainingSummary
from .semisup.targets import (
    AveragedTeacher as AveragedTeacher,
    SecondPass as SecondPass,
    TemporalEnsemble as TemporalEnsemble,
)
