#include "diagnose/wordings.hpp"

namespace gpuden::diagnose {

const std::string_view kOtherWordings = R"(
# A specific one also takes the weight off a log's lighter signs of faults.
[own-bug]
specific  out of memory. Tried to allocate | OOM when allocating tensor | cannot re-initialize CUDA in forked subprocess
specific  shapes cannot be multiplied | size mismatch for | must match the size of tensor | incompatible shapes
specific  expected all tensors to be on the same device | could not be broadcast together | is invalid for input of size
specific  out of resource: shared memory | uses too much shared data | memory access fault by GPU
specific  "SyntaxError:" | "IndentationError:" | "NameError:" | "UnboundLocalError:" | "ZeroDivisionError:" | "RecursionError:"
general   "KeyError:" | "TypeError:" | "AttributeError:" | "IndexError:" | "ValueError:" | "FileNotFoundError:"
general   "ModuleNotFoundError:" | "NotImplementedError:" | "UnicodeDecodeError:" | "JSONDecodeError:"
general   assertion & failed
general   out of memory | RESOURCE_EXHAUSTED & $gpu | allocate
general   unrecognized arguments | the following arguments are required | error in user input | loss is nan

[error]
general   "Error:" | "Exception:" | "OSError:" | "IOError:" | "HTTPError:" | "SSLError:" ! ChildFailedError | CalledProcessError | see root cause @ followed-by-words
general   "fatal:" | fatal error | "panic:" | panicked at | "error]" | "ERROR " @ followed-by-words
general   segmentation fault | bus error | illegal instruction | floating point exception | terminate called | core dumped
general   command not found | error while loading shared libraries | AssertionError | MemoryError | no space left on device
general   CUDA_ERROR* | cudaError* | hipError* | CUBLAS_STATUS* | CUDNN_STATUS* | HSA_STATUS_ERROR* ! success
vague     "Error:" | failed | cannot | could not | unable to | killed | aborted | denied | no such file @ followed-by-words
vague     killed | aborted
)";

}  // namespace gpuden::diagnose
