#include "diagnose/wordings.hpp"

namespace gpuden::diagnose {

const std::string_view kHostWordings = R"(
[host-memory-limit]
decisive  oom-kill event* | have been OOM killed | cgroup out-of-memory handler | memory cgroup out of memory
decisive  out of memory: kill* | invoked oom-killer | TERM_MEMLIMIT | was killed for lack of host memory
decisive  exceeded job memory limit | exceeded step memory limit | exceeded memory limit | exceeded virtual memory limit
decisive  job killed: mem | job killed: vmem | job killed: pvmem | job killed: swap | cgroup mem limit exceeded
decisive  killed due to memory pressure | node running low on memory | RayOutOfMemoryError | gone over memory limit
decisive  gone over cgroup memory limit | exceeds job hard limit "h_vmem" | exceeds job hard limit "h_rss"
specific  OOMKilled | oom-killed | killed by the OOM killer | killed by oom | "oom-kill:" | result 'oom-kill' ! false | may | might | possibl*
specific  out of memory & srun: error | slurmstepd
specific  "OUT_OF_MEMORY" | "OUT_OF_ME+" & state | exitcode | batch | slurm* ! $cuda-driver
specific  memory limit | memory budget | request_memory | memory request & exceed* | reached | over | killed ! $gpu | $warning | hardware | shared | $scheduler
specific  h_vmem | mem_free | memory usage & exceeded | exceeds ! $gpu | $warning
general   DataLoader worker & killed by signal: Killed
general   DefaultCPUAllocator & can't allocate memory | not enough memory
general   os.fork() | fork failed | fork: + cannot allocate memory
specific  exceeded memory allocation | exceeded its memory | exceeded requested memory | exceeded the requested memory ! $gpu
specific  on hold | job was held | job removed & memory usage | memory exceeded | request_memory
general   memory budget & worker exceeded
hint      signal 9 | SIGKILL | exitcode: -9 | exit code 137 | return code = -9 & received | died | killed | exit* | failed

[time-limit]
specific  DUE TO TIME LIMIT | TERM_RUNLIMIT | TERM_CPULIMIT | was ended at its time limit
specific  timed out: its time limit
specific  job killed: walltime | job killed: cput | CPU time limit exceeded | exceeded hard wallclock time
specific  walltime | wall time | wallclock | wall clock | h_rt | run time limit | run limit & exceeded | exceeds | reached | expired ! $scheduler | warning | maximum | approach* | will be
specific  job | step | allocation & exceeded its time limit | time limit exhausted | reached its time limit | timelimit reached
specific  type=timeout & resource allocation expired
specific  exceeded allowed job duration | exceeded allowed execute duration | active longer than specified deadline
specific  "TIMEOUT" & state | exitcode & slurm* | job
specific  qmaster enforced h_rt | "State: TIMEOUT"

[request-refused]
decisive  batch job submission failed | unable to allocate resources | job submit/allocate failed ! socket timed out | unable to contact | disk quota | i/o error
decisive  unable to create step for job | unable to create job step ! already completing | job/step already
specific  invalid generic resource | requested node configuration is not available | invalid trackable resource
specific  job violates accounting/QOS policy | invalid account or account/partition | invalid partition name
specific  invalid qos specification | memory specification can not be satisfied | invalid feature specification
specific  requested time limit is invalid | more processors requested than permitted | invalid gres specification
specific  sbatch: error | salloc: error ! socket timed out | unable to contact | unable to open file | line breaks | batch script | slurm_receive*
specific  srun: error | srun: fatal & QOSM* | AssocMax* | AssocGrp* | invalid partition | gres | mutually exclusive | cannot be satisfied | can not be satisfied
specific  "qsub:" & violates | unknown | illegal | exceed* | rejected | cannot | denied | unauthorized | invalid | error | not enabled | must
specific  job not submitted | request aborted by esub | job rejected by all possible destinations
specific  unable to run job & denied | unknown | rejected | no suitable | error
specific  unsatisfiable request | can never run | insufficient nvidia.com/gpu

[ulimit-too-low]
specific  too many open files | EMFILE | items of ancdata | out of file descriptors | trop de fichiers ouverts
specific  ibv_reg_mr* | ibv_create_cq | ibv_create_qp | ibv_create_srq | ibv_reg_dmabuf_mr | ibv_exp_reg_mr & $no-memory
specific  RLIMIT_MEMLOCK | max locked memory | locked memory limit | memlock limit* & too low | increas* | failed | error | will severely limit | please set
specific  failed to mlock | failed to register memory | unable to register memory | unable to lock memory & $no-memory
general   ibv_reg_mr* | ibv_create_cq | ibv_create_qp & failed ! bad address | invalid argument
specific  allocate some locked memory | registration of memory failed | too low a limit on locked memory
general   unable to open shared memory object & read-write mode ! no such file | no space | permission

[thread-oversubscription]
specific  blas_thread_init | libgomp: Thread creation failed | pthread_setaffinity_np failed | OMP: Error #34
specific  tried to allocate too many memory regions | can't start new thread | unable to create new native thread
specific  precompiled NUM_THREADS exceeded | nthreads cannot be larger than environment variable
general   ThreadPoolBuildError | pthread_create* | thread creation | create thread | spawn thread | start thread & $no-resources
general   thread & creation via pthread_create() failed
general   failed to create new OS thread | "fork: retry:" | unable to create native thread
general   std::system_error + "what():  Resource temporarily unavailable"

[shared-tmp-ownership] restrictive-umask
specific  InterprocessLockFailed | Failed to open/create lock file | Insufficient permissions for injection data
specific  failed to create directory "/tmp/nvidia
specific  $denied & "/tmp/" ! execute | exec | "bash:" | $home
general   "/dev/shm/" & permission denied

[restrictive-umask] shared-tmp-ownership
general   permission denied & "lock'" | "locks/" ! "/tmp/" | /var/lib | /var/run | "/.cache"

[tmp-noexec]
general   failed to map segment from shared object ! cannot allocate memory
specific  noexec & /tmp | tmpdir | temp* & $failure | mounted

[socket-path-too-long]
decisive  AF_UNIX path too long | AF_UNIX path length cannot exceed | is longer than 107 characters
decisive  too long for Unix domain socket | path must be shorter than SUN_LEN
specific  socket path | socket name | unix socket | sun_path | ipc path | socket file & too long | exceeds | longer than

[shm-too-small]
specific  Error while creating shared memory segment | failed to extend /dev/shm | insufficient shared memory ! in the kernel
specific  workers are out of shared memory | unable to write to file </torch* | unable to allocate shared memory(shm)
specific  posix_fallocate & $no-space
specific  /dev/shm* & $no-space | too small | insufficient | is full | exceeds /dev/shm size
specific  shared memory | shm_open | shmem | SemLock & $no-space
general   DataLoader worker & killed by signal: Bus error
general   $no-space + _multiprocessing.SemLock
general   because /dev/shm has only | increase the shared memory size | increase shm size

[disk-quota]
decisive  disk quota exceeded | EDQUOT | errno 122 | os error 122 | disc quota exceeded | over disk quota
decisive  bordement du quota d'espace disque | zugewiesene plattenplatz (quota) | se ha excedido la cuota de disco
specific  quota exceeded | exceeded quota | over quota | quota limit & disk | write | writing | file* | inode* | home | block ! api | gpu* | requests

[cache-on-network-disk]
specific  stale file handle | stale NFS file handle | ESTALE | errno 116 | no locks available | ENOLCK
specific  flock | lockf | unable to lock file | file locking | lock file & not implemented | not supported | errno = 38 | errno = 524 | disabled on this file
specific  function not implemented | errno 524 | unknown error 524 + fcntl.flock | fcntl.lockf | filelock*
specific  file system does not appear to support flock
general   nfs0* & device or resource busy
general   database is locked | disk I/O error & sqlite* + nfs | lustre | "/.cache" | miopen*

[home-not-writable]
specific  $home & $unwritable ! $warning | created a temporary | "lock'" | docker.sock
specific  $home & $unwritable & "/.cache" ! $warning | created a temporary
specific  no locator available for file | no writeable cache directories | could not determine home directory
specific  home directory | "HOME " & $unwritable | is not set | is not defined | does not exist ! $warning | cuda* | java* | rocm*
general   "mkdir /home" | "mkdir /root" | "denied: '/root'" | "denied: '/home'" | "system: '/home" & $unwritable
general   getpwuid(): uid not found | NoWritablePkgsDirError | NoWritableEnvsDirError
general   $unwritable @ in-a-homes-dot-folder
hint      $home | cache folder | cache directory & $unwritable | problem when trying to write

[port-in-use]
specific  address already in use | EADDRINUSE | address in use | errno 98 | adresse wird bereits verwendet
specific  port is already allocated | port already in use | port is already in use | port is in use ! trying
specific  port & already in use | already being used | is occupied | is already used | already taken ! trying
specific  cannot find empty port | could not bind to port | failed to bind to port | no available port could be found
general   server socket has failed to listen | server socket has failed to bind | failed to bind to address

[nccl-network]
specific  no socket interface found | NET/Socket : no interface found | no usable listening interface found
specific  NET/IB : Got completion | NET/IB : No IP interface found | attempted to connect incompatible devices
specific  is neither AF_INET | IBV_WC_RETRY_EXC_ERR | transport retry count* | failed to initialize any NET plugin
specific  ibv_modify_qp | ibv_open_device | ibv_query_gid | ibv_create_ah | ibv_query_port & failed ! $no-memory
specific  nccl warn | socketStartConnect | socketPollConnect | ncclSocket* & network is unreachable | no route to host | connection timed out
specific  nccl warn & net/ofi | network ib not found | async fatal event | net/ucx ! $no-memory | initialization failed
general   socketStartConnect | socketPollConnect | nccl warn & connect to | call to connect & failed | exceeded ! reset by peer
specific  nccl warn & network & not found
general   got async event & port error
general   connectFullMesh failed
general   gloo | connectFullMesh & $unreachable | unable to find address for | unable to find interface | connection refused ! waiting
general   client socket has timed out | client socket has failed to connect to any network address
general   c10d | TCPStore & no route to host | network is unreachable ! $warning
general   ncclSystemError + socket* | network is unreachable | connect to ! /dev/shm* | shared memory

[no-internet]
specific  $unresolved & $download ! $local-host
specific  $unreachable & $download ! $local-host | read timed out | ReadTimeout*
specific  we couldn't connect to | cannot find the requested files in the local cache | CondaHTTPError: HTTP 000
specific  couldn't reach & on the hub | $download
specific  cannot connect to proxy | unable to connect to proxy | tunnel connection failed
specific  failed to connect to | could not connect to | cannot connect to host | unable to access & $public-host ! 403 | 404 | 401 | certificate
general   failed to establish a new connection & $download | $unresolved | network is unreachable ! $local-host
general   $unresolved | network is unreachable + $download - $local-host
vague     $unresolved & gaierror - $local-host | gethostbyname* | getfqdn
general   check your internet connection | no internet connection | make sure your internet connection | ConnectionError, retrying
general   wandb & network error | timed out & ConnectionError | ConnectTimeout | initializ*
)";

}  // namespace gpuden::diagnose
