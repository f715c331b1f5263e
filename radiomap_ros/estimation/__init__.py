"""From evidence to factors: the priors, their selection, and the two networks."""

import os
import warnings

# Unless this is set before it loads, ONNX Runtime stores an identifier of the machine and reports its use to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Importing torch-geometric scripts some classes that neither network uses.
warnings.filterwarnings("ignore", "`torch.jit.script` is", FutureWarning)
