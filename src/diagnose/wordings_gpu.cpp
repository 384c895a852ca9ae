#include "diagnose/wordings.hpp"

namespace gpuden::diagnose {

const std::string_view kGpuWordings = R"(
[driver-not-loaded] nouveau-bound secure-boot-module-rejected
general   communicate with the NVIDIA driver | ROCk module is NOT loaded | nvidia driver is not loaded
general   driver not loaded | driver is not loaded | driver not initialized & $gpu | $nvml | amdgpu
general   amdgpu not found in modules | nvidia kernel module is not loaded | nvidia kernel module not loaded
general   failed to load the nvidia kernel module | failed to initialize the nvidia kernel module
general   /dev/kfd & no such file | does not exist
specific  kernel driver does not appear to be running | /proc/driver/nvidia/version does not exist
specific  Module nvidia not found | Module nvidia-current not found | Module amdgpu not found
specific  could not insert 'nvidia* ! uvm
general   nvidia kernel module | nvidia.ko & $unloadable ! $warning
general   /dev/nvidiactl & no such file | no such device

[nouveau-bound]
decisive  NVIDIA probe routine was not called | obtained ownership of the NVIDIA
decisive  Nouveau kernel driver is currently in use
decisive  is already bound to & nouveau | vfio*
specific  kernel driver in use: nouveau

[secure-boot-module-rejected]
decisive  key was rejected | required key not available & nvidia* | amdgpu
decisive  unsigned module loading is restricted | loading of unsigned module is rejected + nvidia* | amdgpu
decisive  loading of module with unavailable key is rejected + nvidia* | amdgpu
specific  could not insert 'nvidia* & operation not permitted + lockdown | secure boot

[nvidia-uvm-missing] driver-not-loaded
specific  Module nvidia-uvm not found | Could not load UVM kernel module
specific  nvidia-uvm* & $unloadable | input/output error | not loaded
general   could not insert 'nvidia* & uvm
vague     CUDA unknown error | cuInit failed: unknown
vague     unknown error | CUDA_ERROR_UNKNOWN | cudaErrorUnknown & $start-up ! $nvml
vague     cuInit | init failure | cudaGetDeviceCount & 999 ! $nvml
vague     cudaGetDeviceCount returned 30

[fabric-manager-down]
specific  fabric manager | nv-fabricmanager | nvidia-fabricmanager & not running | failed | don't match | does not match
specific  fabric manager & not installed | not started | doesn't match

[gpu-fell-off-bus]
decisive  GPU has fallen off the bus | fallen off the bus | GPU has fallen off
specific  Unable to determine the device handle ! permission*
specific  device lost from bus | unable to change power state from D3* & $gpu | amdgpu

[gpu-failed-to-start]
specific  RmInitAdapter failed | rm_init_adapter failed

[gpu-hardware-error]
decisive  uncorrectable ECC | uncorrectable NVLink | double bit ECC | uncontained ECC | ECC uncorrectable ! volatile | count* | aggregate | "N/A"
specific  GSP Timeout | timeout waiting for RPC from GSP | memory subsystem error | GSP RPC timeout
specific  row remapper | row remapping | page retirement & error | failed | failure | is pending ! "occurred : No" | "failure: 0"
specific  infoROM is corrupted | GPU requires reset | GPU reset required | nvlink: fatal error
specific  SXid & fatal ! non-fatal
specific  uncorrectable | ras poison & amdgpu ! 0 uncorrectable

[profiling-counter-permission]
decisive  ERR_NVGPUCTRPERM | does not have permission to profile | permission to access NVIDIA GPU Performance Counters
specific  cupti* | nvprof | performance counters & insufficient privilege* | insufficient permission*

[gpu-busy-exclusive]
specific  devices are busy or unavailable | cuda device is busy or unavailable
specific  exclusive process | exclusive mode | exclusive thread | prohibited mode & $gpu & in use | busy | already | cannot
specific  compute mode & prohibited & $failure
specific  CUDA_ERROR_INVALID_DEVICE & cuDevicePrimaryCtxRetain | cuCtxCreate*
general   all gpus are busy | all devices are busy | gpu is already in use | gpu is in use by another process

[gpu-memory-held]
specific  out of memory. Tried to allocate @ others-hold-the-memory
specific  free memory on device & less than desired | less than the engine's budget
general   error in memory profiling & other processes
general   memory capacity is unbalanced | gpus may be occupied by other processes
general   out of memory | CUDA_ERROR_OUT_OF_MEMORY & cuDevicePrimaryCtxRetain | cuCtxCreate* | cudaSetDevice | cudaMemGetInfo
general   out of memory & implicit initialization | failed initializing StreamExecutor

[mig-no-instance]
decisive  but no MIG devices were found
specific  No MIG devices found | No MIG-enabled devices found | no MIG instances
specific  mig mode | mig enabled | mig is enabled & no instance* | no compute instance* | no gpu instance* | no mig device*

[locked-out-by-guard] container-lost-gpu device-node-permission
general   /dev/dri/render* | /dev/nvidia* & operation not permitted

[device-node-permission] locked-out-by-guard
decisive  /dev/kfd | /dev/dri/render* | /dev/nvidia* | /dev/dri/card* & permission denied | EACCES
specific  not member of | not a member of | not in the & render group | video group
specific  amdgpu devices detected but permission problems
specific  NvRmMemInit* & permission denied
general   Could not initialize Tensile host: No devices found

[container-lost-gpu] gpu-fell-off-bus
general   initialize NVML: Unknown Error | nvmlInit* & unknown error | NVMLError_Unknown

[mps-unreachable]
decisive  MPS client failed to connect | Cannot find MPS control daemon
specific  mps control daemon | mps server | mps daemon & failed to connect | cannot connect | unable to connect | not running

[display-watchdog]
specific  CUDBG_ERROR_ALL_DEVICES_WATCHDOGGED | devices are used for display and cannot be used while debugging
specific  launch timed out | launch timeout & $cuda-driver

[grant-unusable]
decisive  gpuden: cannot use the grant

[fence-unavailable]
specific  gpuden: cannot fence the job

[no-device-visible] driver-not-loaded mig-no-instance device-node-permission libcuda-missing nvidia-uvm-missing cpu-only-build locked-out-by-guard
specific  this hides all GPUs from CUDA
vague     No CUDA GPUs are available | No visible GPU devices | no CUDA-capable device | no devices were found
vague     $gpu-count & found | detected | available | present | visible | $failure ! $falls-back | $warning
vague     $gpu-count & $failure
vague     no devices found | no device found | no devices detected | no devices available & $gpu ! $falls-back | NET/IB
vague     cannot find any | could not find any | unable to find any | failed to find any | did not find any & $gpu ! $warning | driver*
vague     could not detect any | failed to detect any | cannot detect any | unable to detect any & $gpu ! $warning
vague     0 visible CUDA devices | any of the 0 detected device* | found no Cycles device | your machine only has: []
vague     no gpu is detected | no gpu was detected | no compatible CUDA device is available | no supported gpu device was found
vague     torch.cuda.is_available() is False & deserialize | $failure ! $warning
vague     cuda is not available | cuda not available | cuda unavailable & $failure ! $falls-back | $warning
vague     gpu is not available | gpu not available | cuda device is not available & $failure ! $falls-back | $warning
vague     ProcessGroupNCCL is only supported with GPUs | invalid CUDA 'device=0' requested
vague     CUDA driver initialization failed | failed to infer device type | 0 active drivers | no nvenc capable devices
vague     no available node types can fulfill & gpu
vague     CUDAAccelerator | GPUAccelerator & can not run on your system
vague     should be True but is False | not able to use GPU | gpu is required but | requires a gpu but
vague     could not find a gpu | unable to find a gpu | cannot find a gpu | couldn't find a gpu | did not find a gpu ! $warning
vague     gpu device not found | cuda device not found | gpu not found | gpu not detected ! $warning | $falls-back
vague     found 0 gpu* | 0 gpus available | 0 gpus found | 0 cuda devices | detected 0 cuda & $failure
hint      no compatible gpus were discovered | no usable GPU found

[wrong-gpu-order]
general   Detected different devices in the system

[invalid-device-ordinal]
general   invalid device id | invalid device index | invalid gpu id | invalid gpu index & $gpu | AssertionError ! 0 visible
general   invalid cuda device & index | ordinal ! 0 visible
general   requested GPU with id & but only
general   deserialize object on CUDA device & device_count() is ! device_count() is 0
general   device < num_gpus | did not correspond to any of the & detected | assert* ! any of the 0
general   device index | device ordinal | device id | gpu id | gpu index & out of range | out of bounds & $gpu
general   you requested gpu* & machine only has ! "has: []"
general   requested GPUs do not exist | you requested mdrun to use GPU devices with IDs
general   is larger than the number of available GPUs | exceeds the total number of available GPUs
general   visible_device_list & invalid | but visible device count

[duplicate-gpu-ranks]
decisive  Duplicate GPU detected | both on CUDA device
specific  multiple ranks | more than one rank | two ranks & same gpu | same cuda device & $failure | not supported

[gpu-id-not-integer]
decisive  "with base 10: 'GPU" | "with base 10: 'MIG"
specific  invalid literal | could not convert | failed to parse | cannot parse | invalid syntax & "GPU-"* | "MIG-"* ! "gpu-id"
specific  CUDA_VISIBLE_DEVICES & uuid* & $unsupported | invalid | integer*

[hip-rocr-conflict] device-node-permission
decisive  HIP_VISIBLE_DEVICES instead of ROCR_VISIBLE_DEVICES | use either HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES
decisive  HIP_VISIBLE_DEVICES contains more devices than | inconsistent GPU visibility env vars
specific  ROCR_VISIBLE_DEVICES | HIP_VISIBLE_DEVICES & conflict* | don't set | do not set | inconsist* | both set
vague     No HIP GPUs are available | no ROCm-capable device is detected
)";

}  // namespace gpuden::diagnose
