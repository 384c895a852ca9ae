#include "diagnose/wordings.hpp"

namespace gpuden::diagnose {

// A meaning in quotes is the vendor's own text. With ~ before it, it counts only on a line that names the
// API. A row without a name is a number of CUDA before 10.1, or an Xid. tests/nvidia holds the rows to the
// vendors' headers.
const std::string_view kVendorErrors = R"(
[cuda]
1    cudaErrorInvalidValue                own-bug general ~"invalid argument"
2    cudaErrorMemoryAllocation            own-bug general ~"out of memory"
3    cudaErrorInitializationError         error general ~"initialization error"
9    cudaErrorInvalidConfiguration        own-bug specific "invalid configuration argument"
10   -                                    invalid-device-ordinal general the device's number is too high
13   cudaErrorInvalidSymbol               no-kernel-image general "invalid device symbol"
17   cudaErrorInvalidDevicePointer        own-bug specific "invalid device pointer"
34   cudaErrorStubLibrary                 stub-libcuda decisive "CUDA driver is a stub library"
35   cudaErrorInsufficientDriver          driver-too-old general "CUDA driver version is insufficient for CUDA runtime version"
36   cudaErrorCallRequiresNewerDriver     driver-too-old decisive "API call is not supported in the installed CUDA driver"
38   -                                    no-device-visible vague there is no device
39   -                                    gpu-hardware-error specific an uncorrectable memory error
46   cudaErrorDevicesUnavailable          gpu-busy-exclusive specific "CUDA-capable device(s) is/are busy or unavailable"
48   -                                    no-kernel-image specific there is no code for the device
59   -                                    own-bug specific an assertion in a kernel failed
77   -                                    own-bug specific a kernel used a wrong address
98   cudaErrorInvalidDeviceFunction       no-kernel-image specific "invalid device function"
100  cudaErrorNoDevice                    no-device-visible vague "no CUDA-capable device is detected"
101  cudaErrorInvalidDevice               invalid-device-ordinal general "invalid device ordinal"
200  cudaErrorInvalidKernelImage          no-kernel-image general "device kernel image is invalid"
209  cudaErrorNoKernelImageForDevice      no-kernel-image specific "no kernel image is available for execution on the device"
214  cudaErrorECCUncorrectable            gpu-hardware-error decisive "uncorrectable ECC error encountered"
216  cudaErrorDeviceAlreadyInUse          gpu-busy-exclusive specific "exclusive-thread device already in use by a different thread"
218  cudaErrorInvalidPtx                  no-kernel-image vague "a PTX JIT compilation failed"
220  cudaErrorNvlinkUncorrectable         gpu-hardware-error decisive "uncorrectable NVLink error detected during the execution"
221  cudaErrorJitCompilerNotFound         libcuda-missing specific "PTX JIT compiler library not found"
222  cudaErrorUnsupportedPtxVersion       driver-too-old decisive "the provided PTX was compiled with an unsupported toolchain."
226  cudaErrorContained                   gpu-hardware-error general "Invalid access of peer GPU memory over nvlink or a hardware error"
303  cudaErrorSharedObjectInitFailed      libcuda-missing general ~"shared object initialization failed"
304  cudaErrorOperatingSystem             error general "OS call failed or operation not supported on this OS"
400  cudaErrorInvalidResourceHandle       own-bug general "invalid resource handle"
700  cudaErrorIllegalAddress              own-bug specific "an illegal memory access was encountered"
701  cudaErrorLaunchOutOfResources        own-bug specific "too many resources requested for launch"
702  cudaErrorLaunchTimeout               display-watchdog specific "the launch timed out and was terminated"
710  cudaErrorAssert                      own-bug specific "device-side assert triggered"
715  cudaErrorIllegalInstruction          own-bug general "an illegal instruction was encountered"
716  cudaErrorMisalignedAddress           own-bug specific ~"misaligned address"
719  cudaErrorLaunchFailure               own-bug general "unspecified launch failure"
801  cudaErrorNotSupported                error general ~"operation not supported"
802  cudaErrorSystemNotReady              fabric-manager-down decisive "system not yet initialized"
803  cudaErrorSystemDriverMismatch        driver-library-mismatch decisive "system has unsupported display driver / cuda driver combination"
804  cudaErrorCompatNotSupportedOnDevice  driver-library-mismatch decisive "forward compatibility was attempted on non supported HW"
805  cudaErrorMpsConnectionFailed         mps-unreachable decisive "MPS client failed to connect to the MPS control daemon or the MPS server"
806  cudaErrorMpsRpcFailure               mps-unreachable specific "the remote procedural call between the MPS server and the MPS client failed"
807  cudaErrorMpsServerNotReady           mps-unreachable specific "MPS server is not ready to accept new MPS client requests"
999  cudaErrorUnknown                     error general ~"unknown error"

# Its texts are the runtime's.
[cuda-driver]
1    CUDA_ERROR_INVALID_VALUE                   own-bug general an argument is wrong
2    CUDA_ERROR_OUT_OF_MEMORY                   own-bug general the GPU's memory is full
3    CUDA_ERROR_NOT_INITIALIZED                 error general CUDA has not started, or the process has forked since
34   CUDA_ERROR_STUB_LIBRARY                    stub-libcuda decisive the stub is loaded in place of libcuda
35   -                                          driver-too-old general the runtime's code for too old a driver
46   CUDA_ERROR_DEVICE_UNAVAILABLE              gpu-busy-exclusive specific the device is busy
100  CUDA_ERROR_NO_DEVICE                       no-device-visible vague there is no device
101  CUDA_ERROR_INVALID_DEVICE                  invalid-device-ordinal general the device's number is too high
200  CUDA_ERROR_INVALID_IMAGE                   no-kernel-image general the device cannot use this code
209  CUDA_ERROR_NO_BINARY_FOR_GPU               no-kernel-image specific there is no code for the device
214  CUDA_ERROR_ECC_UNCORRECTABLE               gpu-hardware-error decisive an uncorrectable memory error
216  CUDA_ERROR_CONTEXT_ALREADY_IN_USE          gpu-busy-exclusive specific another thread has the device
218  CUDA_ERROR_INVALID_PTX                     no-kernel-image vague the driver cannot compile this code for the device
220  CUDA_ERROR_NVLINK_UNCORRECTABLE            gpu-hardware-error decisive an uncorrectable link error
221  CUDA_ERROR_JIT_COMPILER_NOT_FOUND          libcuda-missing specific the driver's compiler library is missing
222  CUDA_ERROR_UNSUPPORTED_PTX_VERSION         driver-too-old decisive the code is newer than the driver
303  CUDA_ERROR_SHARED_OBJECT_INIT_FAILED       libcuda-missing specific libcuda could not be loaded
700  CUDA_ERROR_ILLEGAL_ADDRESS                 own-bug specific a kernel used a wrong address
701  CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES         own-bug specific a kernel asks for too many threads or registers
702  CUDA_ERROR_LAUNCH_TIMEOUT                  display-watchdog specific a kernel ran too long
710  CUDA_ERROR_ASSERT                          own-bug specific an assertion in a kernel failed
716  CUDA_ERROR_MISALIGNED_ADDRESS              own-bug specific a kernel used a misaligned address
719  CUDA_ERROR_LAUNCH_FAILED                   own-bug general a kernel crashed
802  CUDA_ERROR_SYSTEM_NOT_READY                fabric-manager-down decisive the fabric is not set up
803  CUDA_ERROR_SYSTEM_DRIVER_MISMATCH          driver-library-mismatch decisive libcuda is not the loaded driver's
804  CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE  driver-library-mismatch decisive this GPU cannot use a newer libcuda
805  CUDA_ERROR_MPS_CONNECTION_FAILED           mps-unreachable decisive the MPS daemon does not answer
806  CUDA_ERROR_MPS_RPC_FAILURE                 mps-unreachable specific a call to the MPS server failed
807  CUDA_ERROR_MPS_SERVER_NOT_READY            mps-unreachable specific the MPS server takes no clients
999  CUDA_ERROR_UNKNOWN                         error general the driver gives no reason

[nvml]
2    NVML_ERROR_INVALID_ARGUMENT         own-bug general ~"Invalid Argument"
4    NVML_ERROR_NO_PERMISSION            device-node-permission specific ~"Insufficient Permissions"
8    NVML_ERROR_INSUFFICIENT_POWER       gpu-hardware-error specific "Insufficient External Power"
9    NVML_ERROR_DRIVER_NOT_LOADED        driver-not-loaded general ~"Driver Not Loaded"
11   NVML_ERROR_IRQ_ISSUE                gpu-hardware-error general "Interrupt Request Issue"
12   NVML_ERROR_LIBRARY_NOT_FOUND        libcuda-missing specific "NVML Shared Library Not Found"
13   NVML_ERROR_FUNCTION_NOT_FOUND       driver-too-old general ~"Function Not Found"
14   NVML_ERROR_CORRUPTED_INFOROM        gpu-hardware-error specific "Corrupted infoROM"
15   NVML_ERROR_GPU_IS_LOST              gpu-fell-off-bus decisive "GPU is lost"
16   NVML_ERROR_RESET_REQUIRED           gpu-hardware-error specific "GPU requires reset"
17   NVML_ERROR_OPERATING_SYSTEM         device-node-permission general "GPU access blocked by the operating system"
18   NVML_ERROR_LIB_RM_VERSION_MISMATCH  driver-library-mismatch decisive "Driver/library version mismatch"
28   NVML_ERROR_GPU_NOT_FOUND            no-device-visible vague "No supported GPUs were found"
999  NVML_ERROR_UNKNOWN                  error general ~"Unknown Error"

[cublas]
1    CUBLAS_STATUS_NOT_INITIALIZED   error general cuBLAS could not start, often for lack of GPU memory
3    CUBLAS_STATUS_ALLOC_FAILED      own-bug general the GPU's memory is full
7    CUBLAS_STATUS_INVALID_VALUE     own-bug general an argument is wrong
8    CUBLAS_STATUS_ARCH_MISMATCH     gpu-too-old specific the GPU lacks a feature
11   CUBLAS_STATUS_MAPPING_ERROR     own-bug general GPU memory could not be reached
13   CUBLAS_STATUS_EXECUTION_FAILED  own-bug general a kernel failed
14   CUBLAS_STATUS_INTERNAL_ERROR    error general cuBLAS gives no reason
15   CUBLAS_STATUS_NOT_SUPPORTED     error general cuBLAS has no such operation for these arguments

[cudnn]
6    -                                                        gpu-too-old general before cuDNN 9: the GPU lacks a feature
1001 CUDNN_STATUS_NOT_INITIALIZED                             error general cuDNN could not start, often for lack of GPU memory
1002 CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH                 cuda-library-clash specific its parts are of different versions
1008 CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED                   cuda-library-missing specific one of its parts cannot be loaded
2000 CUDNN_STATUS_BAD_PARAM                                   own-bug general an argument is wrong
3000 CUDNN_STATUS_NOT_SUPPORTED                               error general cuDNN has no such operation for these arguments
3005 CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER      driver-too-old specific it needs a newer driver
3006 CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART           cuda-library-clash specific it needs another CUDA runtime
3007 CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH                 gpu-too-old specific the GPU lacks a feature
3008 CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING  cuda-library-missing specific a library that it needs is missing
3009 CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE        cuda-library-missing specific one of its parts is missing
4000 CUDNN_STATUS_INTERNAL_ERROR                              error general cuDNN gives no reason; often GPU memory is full
5000 CUDNN_STATUS_EXECUTION_FAILED                            error general a kernel failed

[nccl]
1    ncclUnhandledCudaError  error general "unhandled cuda error"
2    ncclSystemError         error general "unhandled system error"
3    ncclInternalError       error general ~"internal error"
4    ncclInvalidArgument     own-bug general ~"invalid argument"
5    ncclInvalidUsage        own-bug general ~"invalid usage"
6    ncclRemoteError         error general "remote process exited or there was a network error"

[cupti]
15   CUPTI_ERROR_NOT_INITIALIZED                             error general CUPTI could not start
26   CUPTI_ERROR_HARDWARE_BUSY                               error general another profiler has the counters
35   CUPTI_ERROR_INSUFFICIENT_PRIVILEGES                     profiling-counter-permission decisive only admins may read the counters
40   CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES  profiling-counter-permission decisive the virtual GPU has no counters

[nvenc]
1    NV_ENC_ERR_NO_ENCODE_DEVICE    no-device-visible vague there is no device with an encoder
2    NV_ENC_ERR_UNSUPPORTED_DEVICE  gpu-too-old general the GPU's encoder cannot do this
4    NV_ENC_ERR_INVALID_DEVICE      invalid-device-ordinal general the device is wrong
8    NV_ENC_ERR_INVALID_PARAM       own-bug general an argument is wrong
10   NV_ENC_ERR_OUT_OF_MEMORY       error general the GPU's memory, or its limit of sessions, is used up
15   NV_ENC_ERR_INVALID_VERSION     driver-too-old specific the driver lacks this version of the API

[hip]
1    hipErrorInvalidValue           own-bug general an argument is wrong
2    hipErrorOutOfMemory            own-bug general the GPU's memory is full
35   hipErrorInsufficientDriver     driver-too-old general the driver is older than the runtime
98   hipErrorInvalidDeviceFunction  no-kernel-image specific there is no code for the device
100  hipErrorNoDevice               hip-rocr-conflict vague there is no device
101  hipErrorInvalidDevice          invalid-device-ordinal general the device's number is too high
200  hipErrorInvalidImage           no-kernel-image general the device cannot use this code
209  hipErrorNoBinaryForGpu         no-kernel-image specific there is no code for the device
214  hipErrorECCNotCorrectable      gpu-hardware-error decisive an uncorrectable memory error
303  hipErrorSharedObjectInitFailed no-kernel-image general its code could not be loaded onto the device
700  hipErrorIllegalAddress         own-bug specific a kernel used a wrong address
702  hipErrorLaunchTimeOut          display-watchdog specific a kernel ran too long
710  hipErrorAssert                 own-bug specific an assertion in a kernel failed

[hsa]
41     HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION  own-bug specific a kernel used a wrong address
43     HSA_STATUS_ERROR_MEMORY_FAULT               own-bug specific a kernel used a wrong address
0x1008 HSA_STATUS_ERROR_OUT_OF_RESOURCES           error general GPU memory is full, or /dev/kfd cannot be used
0x100F HSA_STATUS_ERROR_INVALID_ISA                no-kernel-image specific the code is for another architecture
0x1010 HSA_STATUS_ERROR_INVALID_CODE_OBJECT        no-kernel-image general the device cannot use this code
0x1016 HSA_STATUS_ERROR_EXCEPTION                  own-bug general a kernel crashed

[opencl]
-1    CL_DEVICE_NOT_FOUND               no-device-visible vague the platform has no such device
-2    CL_DEVICE_NOT_AVAILABLE           gpu-busy-exclusive general the device is busy
-3    CL_COMPILER_NOT_AVAILABLE         jit-toolchain specific the platform has no compiler
-4    CL_MEM_OBJECT_ALLOCATION_FAILURE  own-bug general the device's memory is full
-5    CL_OUT_OF_RESOURCES               own-bug general a kernel crashed, or asks for too much
-11   CL_BUILD_PROGRAM_FAILURE          own-bug general a kernel does not compile
-42   CL_INVALID_BINARY                 no-kernel-image general the device cannot use this code
-54   CL_INVALID_WORK_GROUP_SIZE        own-bug specific the work group's size is wrong
-1001 CL_PLATFORM_NOT_FOUND_KHR         opencl-no-platform general the loader has found no platform

[level-zero]
0x70000001 ZE_RESULT_ERROR_DEVICE_LOST               error general the device has hung or was reset
0x70000003 ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY      own-bug general the GPU's memory is full
0x70000004 ZE_RESULT_ERROR_MODULE_BUILD_FAILURE      own-bug general a kernel does not compile
0x70000006 ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET     gpu-hardware-error specific the device needs a reset
0x70010000 ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS  device-node-permission specific you may not use the device
0x70020000 ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE    libcuda-missing general a library of the driver is missing
0x78000001 ZE_RESULT_ERROR_UNINITIALIZED             no-device-visible vague no driver has found a device
0x78000002 ZE_RESULT_ERROR_UNSUPPORTED_VERSION       driver-too-old specific the driver lacks this version of the API
0x7800000f ZE_RESULT_ERROR_INVALID_NATIVE_BINARY     no-kernel-image specific the code is for another architecture

[xid]
8    -  display-watchdog vague a kernel ran too long
13   -  own-bug general a kernel crashed
31   -  own-bug general a kernel used a wrong address
43   -  own-bug general the program was stopped after a fault of its own
45   -  error vague the driver has cleaned up after an earlier error
48   -  gpu-hardware-error decisive a double-bit memory error
61   -  gpu-hardware-error specific the GPU's controller has hit a breakpoint
62   -  gpu-hardware-error specific the GPU's controller has halted
63   -  gpu-hardware-error specific failing memory is being retired
64   -  gpu-hardware-error decisive failing memory could not be retired
74   -  gpu-hardware-error decisive an NVLink error
79   -  gpu-fell-off-bus decisive the GPU has dropped off the bus
92   -  gpu-hardware-error specific many single-bit memory errors
94   -  gpu-hardware-error decisive a memory error that was contained
95   -  gpu-hardware-error decisive a memory error that was not contained
119  -  gpu-hardware-error specific the GPU's firmware does not answer
120  -  gpu-hardware-error specific the GPU's firmware has failed
140  -  gpu-hardware-error decisive a memory error from which the GPU has not recovered
143  -  gpu-hardware-error specific the GPU could not start
144  -  gpu-hardware-error specific an NVLink error
145  -  gpu-hardware-error specific an NVLink error
146  -  gpu-hardware-error specific an NVLink error
147  -  gpu-hardware-error specific an NVLink error
148  -  gpu-hardware-error specific an NVLink error
149  -  gpu-hardware-error specific an NVLink error
150  -  gpu-hardware-error specific an NVLink error
)";

}  // namespace gpuden::diagnose
