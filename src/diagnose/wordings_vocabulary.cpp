#include "diagnose/wordings.hpp"

namespace gpuden::diagnose {

const std::string_view kVocabulary = R"(
# The APIs, for their errors whose texts are common words.
$cuda = cuda* | cuInit | THCuda* | GPUassert
$cuda-driver = $cuda | cuCtx* | cuDevice* | cuModule* | cuMem* | cuLaunch*
$nvml = nvml* | pynvml | nvidia-smi | device handle
$nccl = nccl*
$hip = hip error | hipError* | rocm | hipGet* | hipInit | hipMalloc*
$nvenc = OpenEncodeSessionEx | InitializeEncoder | nvenc*
$gpu = gpu | gpus | cuda | nvidia | rocm | hip | graphics card
$start-up = cuInit | cudaGetDeviceCount | cuda initialization | init failure | incorrectly set up | driver init
$start-up = initialize CUDA | initializing CUDA | cuda_init | CudaSupportError | cudaSetDevice | cuDeviceGetCount

# A vendor's number may follow these.
$before-codes = error | err | errcode | code | returned | returns | return value | failure | failed
$before-codes = status | result | ret | xid | cudaSuccess | cuInit | CudaAPIError

$absent = cannot open shared object | no such file | not found | cannot be found | cannot found | could not be found
$absent = cannot find | could not find | couldn't find | can't find | unable to find | failed to find | did not find
$absent = cannot locate | could not locate | unable to locate | failed to locate | is missing | are missing
$absent = is not present | not in the path | no such executable
$absent = does not exist | doesn't exist | not installed | could not be located | not be found | failure finding
$unloadable = $absent | cannot load | could not load | couldn't load | can't load | unable to load | failed to load
$unloadable = cannot open | could not open | couldn't open | can't open | unable to open | failed to open | cannot be loaded
$unloadable = could not dlopen | failed to dlopen | error loading | error while loading | failed loading | dlopen failed
$denied = permission denied | PermissionError | PermissionDenied | errno 13 | EACCES | operation not permitted
$denied = no write permission* | not writable | not writeable | not a writable | insufficient permissions
$denied = keine berechtigung | permiso denegado | permission non accord*
$unwritable = $denied | read-only file system | EROFS
$no-space = no space left | ENOSPC | errno 28 | not enough free | not enough space | out of space
$no-memory = cannot allocate memory | ENOMEM | errno 12 | out of memory
$no-resources = resource temporarily unavailable | WouldBlock | EAGAIN | can't start new thread
$unreachable = network is unreachable | no route to host | connection timed out | ConnectTimeout* | i/o timeout
$unreachable = timed out | timeout was reached | network unreachable | ENETUNREACH | ETIMEDOUT | connect timeout
$unresolved = name or service not known | temporary failure in name resolution | could not resolve host
$unresolved = NameResolutionError | failed to resolve | unable to resolve host | couldn't resolve host | no such host
$unresolved = getaddrinfo failed | temporary failure resolving | EAI_AGAIN | dns error | ENOTFOUND
$unsupported = not supported | unsupported | does not support | doesn't support | do not support | no longer support*
$unsupported = only support* | not compatible | incompatible | too old | requires | required | require | needs | need
$unsupported = minimum | at least | or newer | or higher | or above | or later | or greater | is lower | only available

$driver-library = libcuda.so | libnvidia-ml.so | libnvidia-encode.so | libnvcuvid.so | libnvoptix.so
$driver-library = libnvidia-ptxjitcompiler.so | cuda driver library | nvidia management library
$toolkit-library = libcudart* | libcublas* | libcudnn* | libcufft* | libcurand* | libcusolver* | libcusparse*
$toolkit-library = libnvrtc* | libnvJitLink* | libnccl.so | libcupti* | libnvToolsExt* | libnpp* | libnvjpeg* | libcufile.so
$toolkit-library = libcutensor* | libnvshmem* | libamdhip64* | librocblas* | libhipblas* | libMIOpen* | librccl.so
$toolkit-library = libhsa-runtime64* | librocsparse* | libhipsparse* | librocfft* | libhipfft* | libhiprtc*
$toolkit-symbol = __nvJitLink* | cublasLt* | cudnn* | cublas* | cusparse* | cusolver* | cufft* | nccl* | nvrtc* | cupti*
$toolkit-symbol = cudaGraph* | cudaGet* | cudaLaunch* | cudaStream* | cudaLibrary* | cudaSetup* | __cudaPop* | __cudaRegister*
$compiler = nvcc | ptxas | nvlink | fatbinary | cicc | hipcc | ninja | gcc | cuobjdump | cc1plus
$compiler = c compiler | cuda compiler | cxx compiler | host compiler
$header = cuda.h | cuda_runtime.h | cuda_runtime_api.h | cuda_fp16.h | cuda_bf16.h | cublas_v2.h | cublasLt.h | cusparse.h
$header = cusolverDn.h | curand.h | curand_kernel.h | cudnn.h | nccl.h | Python.h | hip_runtime.h | nv/target
$header = crt/host_config.h | crt/host_defines.h | thrust/complex.h | vector_types.h
$generation = ampere | turing | volta | hopper | blackwell | ada lovelace | sm80 | sm_80 | sm75 | sm70 | sm86 | sm89 | sm90*
$generation = sm100* | sm53 | sm60 | sm61
$capability = compute capabilit* | cuda capabilit* | minimum capability | device capability | compute compatibility
$gpu-count = no gpu | no gpus | no cuda device* | no cuda gpu* | no cuda-capable | no cuda-enabled device* | no nvidia gpu*
$gpu-count = no cuda-enabled gpu* | no cuda compatible | no compatible gpu* | no compatible cuda device* | no usable gpu*
$gpu-count = no supported gpu* | no suitable gpu* | no available gpu* | no visible gpu* | no valid gpu* | no amd gpu*
$gpu-count = no visible cuda device* | no available cuda device* | no valid cuda device* | no usable cuda device*
$gpu-count = no device supporting cuda | no devices supporting cuda
$gpu-count = no nvidia device* | zero gpus | no hip device* | no rocm device*
$failure = error | OSError | fatal | exception | abort* | exiting | terminate* | panic* | requested | required | cannot run
$falls-back = falling back | fall back | falls back | fallback | using cpu | use cpu | use the cpu | using the cpu | on cpu
$falls-back = on the cpu | cpu only | cpu mode | cpu instead | defaulting to | switching to | skipping | will be ignored
$warning = warning | warn | "W tensorflow" | "W external" | "I tensorflow" | W0000 | I0000 | "info " | "info:" | "info]" | "debug " | notice
$warning = could not load dynamic library | UserWarning
$public-host = huggingface.co | hf.co | pypi.org | pythonhosted.org | github.com | githubusercontent.com | anaconda.org
$public-host = anaconda.com | docker.io | nvcr.io | ghcr.io | quay.io | googleapis.com | amazonaws.com | pytorch.org
$public-host = wandb.ai | zenodo.org | nanoporetech.com | colabfold.com | fbaipublicfiles.com | ollama.ai | windows.net
$download = $public-host | "https:" | HTTPSConnection* | port 443 | port=443 | "tcp: lookup" | urlopen | URLError | download*
$download = curl | wget | 443
$local-host = localhost | 127.0.0.1 | 0.0.0.0 | c10d | nccl* | gloo | rendezvous | 169.254.169.254 | metadata.google.internal
$scheduler = sbatch | srun | salloc | qsub | bsub | qrsh | qlogin | condor_submit | flux-job | flux-submit
$home = "/.cache" | "/.config" | "/.local" | "/.triton" | "/.nv/" | "/.conda" | "/.cupy" | "/.keras" | "/.ollama" | "/.jupyter"
$home = "/.singularity" | "/.apptainer" | "/.ipython" | "/.insightface" | "/.paddle" | "/.EasyOCR" | "/.torch" | "/.deepspeed"
$home = "/.julia" | "/.matplotlib" | "/.u2net" | "/.wandb" | "/.netrc" | "/.nextflow" | "/.dgl" | "/nonexistent" | "/.huggingface"
$home = "/.mxnet" | "/.theano" | "/.numba" | "/.modelscope" | "/.streamlit" | "/nltk_data" | "/.pki" | "/.java" | "/.tvm"

# A line with one of these names no fault, unless it does so decisively.
$harmless = backend 'tpu* | backend 'rocm' | hwloc | unable to register | libnccl-net* | libnccl-tuner* | libnccl-profiler*
$harmless = libibverbs.so | libnvinfer* | TF-TRT | libtpu* | successfully opened | successful NUMA node
$harmless = "failed: exit" | "failed: signal"
# Nor is one with these a job's first error.
$not-fatal = "warning:" | "warning " | "warn " | "WARN:" | "W tensorflow" | "W external" | "I tensorflow" | W0000 | I0000 | "INFO "
$not-fatal = "INFO:" | "INFO]" | "DEBUG " | "raise " | "except " | "File " | no error* | 0 errors | 0 failed | without error*
$not-fatal = might be asynchronously reported | for debugging consider | to enable device-side assertions | exception ignored
$not-fatal = address family not supported | hostname of the client socket
)";

}  // namespace gpuden::diagnose
