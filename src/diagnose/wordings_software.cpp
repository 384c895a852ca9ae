#include "diagnose/wordings.hpp"

namespace gpuden::diagnose {

const std::string_view kSoftwareWordings = R"(
[driver-library-mismatch]
decisive  does not match DSO version | RM has detected an NVML/RM version mismatch | NVRM: API mismatch
decisive  unsupported display driver / cuda driver combination | forward compatibility was attempted
specific  nvidia kernel module has version & driver component has version
specific  kernel module | kernel driver & version mismatch | does not match & nvidia

[driver-too-old] libcuda-missing stub-libcuda
decisive  NVIDIA driver on your system is too old | compiled with an unsupported toolchain | unsatisfied condition: cuda
decisive  Unsupported .version | unsupported PTX version | driver does not support the required nvenc API version
specific  driver is too old | driver too old | driver version is too old | driver is outdated | driver is out of date & $gpu | amd
specific  undefined symbol: cu* & libcuda.so
specific  undefined symbol: cuCtx* | undefined symbol: cuMem* | undefined symbol: cuDevice* | undefined symbol: cuModule*
specific  undefined symbol: cuGetProcAddress* | undefined symbol: cuTensorMap* | undefined symbol: cuLaunch*
specific  undefined symbol: cuFunc* | undefined symbol: cuLibrary* | undefined symbol: cuStream* | undefined symbol: nvml*
specific  requires a newer | requires an updated | need a newer & driver & $gpu
specific  graphics driver | nvidia driver & only supports up to | only supports cuda | is not recent enough | older than
general   driver version is insufficient | insufficient cuda driver | insufficient driver version
general   driver version & is lower than | is less than | is older than | too low | too old | below the minimum & $gpu ! $warning
specific  was built for NVIDIA Driver Release | OPTIX_ERROR_UNSUPPORTED_ABI_VERSION
specific  nvidia driver | cuda driver | graphics driver & or higher | or newer | or later | at least & $failure ! nvenc | $warning
hint      minimum required Nvidia driver for nvenc | is older than the ptxas CUDA version

[no-kernel-image] gpu-too-old
specific  no kernel image is available | Unable to find code object for all current devices | no binary for gpu
specific  is not compatible with the current PyTorch installation | does not include kernels for this GPU
specific  likely mismatch of architecture | compute capability not in compiled architectures
specific  kernels compiled for compute capability & error | incorrect results
specific  TensileLibrary* & cannot read | could not load | no such file
specific  not compiled for | not built for | was not built with support for & architecture | this gpu | your gpu | gfx* ! $warning
specific  does not include support for the CUDA architecture | has no device code compatible with
specific  no compatible code objects found | no kernel image | binary kernel for this graphics card
specific  amdgpu is not supported | no rocblas support for gpu | unsupported gfx* | unsupported amdgpu version
general   was not built with CUDA kernel binaries compatible | invalid device symbol
specific  not compiled for this accelerator

[gpu-too-old] no-kernel-image
specific  $capability & $unsupported ! $warning | $falls-back | current PyTorch installation
specific  $generation & only support* | or newer | or higher | or above | or later | or greater | and above | and newer ! $warning
specific  $generation & requires | require | required | at least | only available & $gpu | $failure ! $warning | $falls-back
specific  requires .target | is too old to be supported | is not supported for the current GPU
specific  no longer supports this GPU because it is too old | minimum required Cuda capability
specific  gpu is too old | gpu too old | gpu is no longer supported | card is too old | too old & your gpu | cuda gpu
specific  bfloat16 | bf16 | fp8* | float16 | tf32 & not support* | doesn't support | unsupported & device | gpu* | architecture ! $warning | implemented | cpu
specific  your setup doesn't support bf16/gpu | no GPUs compatible with RELION | expected is_sm80*
general   $capability & $unsupported & too old | ignoring visible | not be used | not be supported ! $falls-back

[libcuda-missing] driver-not-loaded
specific  $driver-library & $unloadable | file too short ! stub* | undefined symbol | symbol lookup | version mismatch | init failure
specific  cuda driver not found | could not dynamically load CUDA | unable to load the CUDA libraries
specific  NVIDIA Driver was not detected | could not find any nv files | could not find any nv libraries
general   Found no NVIDIA driver | no nvidia driver | no cuda driver | was unable to find libcuda.so DSO
general   cuda driver | nvidia driver & could not be loaded | can't be loaded | failed to load | not found | not installed ! $warning
hint      could not find cuda drivers on your machine

[stub-libcuda] driver-too-old
decisive  driver is a stub library | running with a stub version of the NVML
specific  you should always run with libnvidia-ml.so that is installed with your
specific  stubs/libcuda.so | stubs/libnvidia-ml.so & $failure | loaded | mapped
general   stub libcuda.so

[cuda-library-missing] libcuda-missing
specific  $toolkit-library & $unloadable ! $warning | undefined symbol | libcuda.so | not found (required by | failed to map segment
general   $toolkit-library & $unloadable ! undefined symbol | libcuda.so | required by | failed to map segment - ignore above cudart dlerror
general   cannot dlopen some GPU libraries | cannot load symbol cudnn* | runtime libraries were not found
general   cudnn | cublas | cusparse | cufft | cusolver | cupti | nccl | cuda runtime & library was not found | library not found
general   cudnn | cublas | cusparse | cufft | cusolver | cupti & unable to load | could not load | cannot load | is it installed
general   cuda runtime not found | could not find an appropriate CUDA runtime | could not find the cuda runtime library
general   failed to create CUDAExecutionProvider | third-party dynamic library & cuda* | cudnn*
vague     there is no registered Platform called "CUDA"
general   DNN library is not found | cuda libraries could not be found | missing cuda libraries
vague     DNN library initialization failed | CUDA Setup failed despite GPU being available
hint      $toolkit-library & $unloadable

[cuda-library-clash]
specific  undefined symbol | symbol lookup error | not defined in file & $toolkit-library | $toolkit-symbol ! libcuda.so
specific  "version `libcu"* | "version `libnv"* & not found
specific  Loaded runtime CuDNN library | cuDNN version incompatibility | cudnn version mismatch | nccl version mismatch
specific  cudnn | nccl | cublas | cusparse | cufft | cusolver & compiled against | built against | compiled with & but | must be at least
specific  compiled with different CUDA version* | compiled with different CUDA major version* | outdated cuda installation*
specific  found cuda version & built against
specific  outdated & installation found & cudnn | cublas | cusparse | cufft | cusolver | cupti
general   undefined symbol & libtorch_cuda* | libc10_cuda*

[jit-toolchain]
specific  CUDA_HOME | CUDA_PATH | CUDA_ROOT | ROCM_HOME | CUDA_TOOLKIT_ROOT_DIR & $absent | not set | not defined ! $warning | no cuda runtime
specific  libdevice* | libnvvm* & $unloadable
specific  $compiler & $absent | not on path | not in path | failed to execute | cannot execute | couldn't invoke ! $warning @ whole-name
specific  g++: command not found | g++: not found | c++: command not found | c++: not found | no such file or directory: 'c++'
specific  no such file or directory: 'g++' | no such file or directory: 'cc' | cc: command not found | cc: not found
specific  Ninja is required | No CMAKE_CUDA_COMPILER could be found | no working C++ compiler | InvalidCxxCompiler
specific  $header & $absent | cannot open source file | could not open source file
specific  unsupported gpu architecture | is not defined for option 'gpu-name' | invalid value for --gpu-architecture
specific  unsupported GNU version | unsupported clang version | unknown cuda arch
specific  mismatches the version that was used to compile | does not match the version torch was compiled with
specific  does not match the version used to compile | is greater than the maximum required version by CUDA
specific  with a too old version of GCC | is less than the minimum required version by CUDA | ptxas too old
specific  ptxas | nvcc & does not support cc | too old | is older than required | has a bug that
specific  cannot find -lcuda* | cannot find -lcublas* | cannot find -lcurand | failed to find CUDA headers
specific  cuda toolkit | cuda installation | cuda root | cuda path & $absent | failed to auto-detect ! $warning | $falls-back
specific  no PTX compilation provider is available | failed to launch ptxas | which: no nvcc
general   command '['which', 'c++']' returned | unrecognized command line option & std=c++* | which
specific  nvcc fatal & is not defined for option | unknown option | failed to preprocess host compiler
general   nvcc | cuda toolkit & or higher | or above | or later | or newer | and above & $failure ! $warning
hint      $compiler | libdevice & $absent @ whole-name

[cpu-only-build] no-device-visible
specific  not compiled with CUDA | not compiled with GPU | not built with CUDA | not built with GPU ! $warning
specific  compiled without | built without | configured without & cuda | gpu | nvidia | rocm | hip ! $warning | possible reason | cuda-aware | gpu-aware
specific  not compiled with | not built with | not been compiled with | not been built with & cuda | gpu ! $warning | aware | flash*
specific  Cannot use GPU in CPU-only | not linked with support for cuda | cannot initialize CUDA without ATen_cuda
specific  could not find registered platform with name: "cuda" | distributed package doesn't have NCCL built in
specific  without GPU package installed | without KOKKOS installed | kokkos has been compiled without
specific  gpu support | cuda support | gpu tree learner | cuda tree learner & not enabled | not compiled | not built | disabled in this ! $warning | aware
specific  compile with USE_CUDA=1 | no CUDA support | device api cuda is not enabled | device api gpu is not enabled ! $warning
specific  cpu version | cpu-only version | cpu-only build | cpu build & cannot use gpu | install the gpu | install gpu | use_gpu | CUDAPlace
specific  cuda backend not enabled | cuda backend is not available | unknown encoder & nvenc*
specific  could not run & with arguments from the 'CUDA' backend & torchvision
specific  module 'torch._C' has no attribute '_cuda_setDevice' | module 'faiss' has no attribute 'StandardGpuResources'
specific  was not compiled to support & cuda | gpu
general   compiled without GPU support | not compiled with GPU offload support | built without CUDA support ! possible reason
vague     one possible reason is that & compiled without GPU support
general   CUDAExecutionProvider & is not in available provider names
vague     no platforms that are instances of gpu are present | unknown backend cuda | backend 'cuda' is not in the list
general   gpu is not enabled | cuda is not enabled | cuda is disabled & $failure ! $warning
general   implementation for device cuda* & not found
hint      CUDA-enabled jaxlib is not installed | no GPU/TPU found, falling back to CPU

[glibc-too-old]
decisive  GLIBC_2* | GLIBCXX_3* | CXXABI_1* | GCC_7* | GCC_12* | GCC_13* | GOMP_4* | GOMP_5* & not found | not defined in file
specific  FATAL: kernel too old
specific  glibc & too old | is required | requires | or newer | or later & $failure

[opencl-no-platform] opencl-dangling-icd
general   PLATFORM_NOT_FOUND_KHR | no OpenCL platform* | no CL platforms available | found no OpenCL platform*
general   clGetPlatformIDs & "1001" | failed | error
general   Number of platforms 0
general   no opencl & platform found | platforms found | compatible platform* | runtime found | icd*
general   opencl platform* & $absent ! $falls-back
vague     no compatible OpenCL device is available | no OpenCL devices found | no OpenCL device found

[opencl-dangling-icd]
specific  libamdocl* | libnvidia-opencl* | libintelocl* | libigdrcl* | libMesaOpenCL* | libpocl* | libRusticlOpenCL* & $unloadable

[container-toolkit-missing]
decisive  could not select device driver | unresolvable CDI device* | failed to discover GPU vendor from CDI
specific  unknown runtime specified nvidia | unknown or invalid runtime name: nvidia | no runtime for "nvidia" is configured
specific  nvidia-container-runtime* | nvidia-container-cli | nvidia-container-toolkit | nvidia-ctk | nvidia-cdi-hook & executable file not found | command not found | not found in $PATH
specific  fork/exec | exec: | stat & nvidia-container-runtime* | nvidia-container-toolkit & no such file
specific  RuntimeHandler "nvidia" not supported | RuntimeClass "nvidia" not found | OCI runtime "nvidia" not found
)";

}  // namespace gpuden::diagnose
