"""Real one-node schedulers on a pretend host, each set up with gpuden's own inventory and hook."""

import json
import re
from pathlib import Path

from pretend import ALICE, BOB, ROOT, wait_until

PACKAGES = Path(__file__).parents[2] / "build/schedulers"


class Cluster:
    overlay = PACKAGES / "overlay"

    def __init__(self, host):
        self.host = host
        self.jobs = 0
        host.write("/etc/hosts", "127.0.0.1 node1 localhost\n")
        host.write("/etc/resolv.conf", "")
        # With only 127.0.0.1, the resolver takes the host for one without IPv4.
        self.admin("ip link set lo up; ip addr add 127.0.0.2/8 dev lo; mkdir -m 777 /mnt/work; mkdir /mnt/state")
        self.start()

    def wait(self, condition):
        try:
            wait_until(condition)
        except AssertionError:
            print(self.host.sh("tail /mnt/state/log /mnt/work/*", user=ROOT).out)
            raise

    def admin(self, script):
        result = self.host.sh("set -e; " + script, user=ROOT)
        assert result.returncode == 0, result.out + result.err
        return result.out

    def daemon(self, command):
        self.host.start(["sh", "-c", f"exec {command} >>/mnt/state/log 2>&1"], user=ROOT)

    def await_output(self, command, pattern):
        self.wait(lambda: re.search(pattern, self.host.sh(command, user=ROOT).out, re.MULTILINE))

    def job(self, body, gpus, **how):
        """Submits a script, and returns the file that its output goes to."""
        self.jobs += 1
        name = f"/mnt/work/job{self.jobs}"
        self.host.write(
            name, f"#!/bin/sh\nPATH=/mnt/bin:$PATH\nexec >{name}.part\n{body}\nmv {name}.part {name}.out\n", 0o755
        )
        submitted = self.host.sh("cd /mnt/work; " + self.submission(name, gpus), **how)
        assert submitted.returncode == 0, submitted.err
        return self.host.path(f"{name}.out")

    def output(self, file):
        self.wait(file.exists)
        return file.read_text().split()


class Slurm(Cluster):
    def start(self):
        gres = self.admin("gpuden site inventory slurm")
        self.host.write("/etc/slurm/gres.conf", gres)
        self.host.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
        settings = f"""ClusterName=test SlurmctldHost=node1(127.0.0.1) SlurmUser=root AuthType=auth/munge
            AuthInfo=socket=/mnt/state/munge.sock StateSaveLocation=/mnt/state/slurmctld
            SlurmdSpoolDir=/mnt/state/slurmd
            SlurmctldPidFile=/mnt/state/c.pid SlurmdPidFile=/mnt/state/d.pid ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none MpiDefault=none MailProg=/bin/true ReturnToService=2 SelectType=select/cons_tres
            SelectTypeParameters=CR_Core SlurmdParameters=config_overrides GresTypes=gpu
            SchedulerParameters=batch_sched_delay=0,sched_min_interval=0 TaskProlog={self.host.hook("slurm")}"""
        node = (
            "NodeName=node1 NodeAddr=127.0.0.1 CPUs=8 Sockets=1 CoresPerSocket=8 " + re.search(r"Gres=gpu\S+", gres)[0]
        )
        partition = "PartitionName=p Nodes=node1 Default=YES State=UP"
        self.host.write("/etc/slurm/slurm.conf", "\n".join([*settings.split(), node, partition, ""]))
        self.admin("mungekey -c -k /mnt/state/munge.key")
        files = " ".join(f"--{name}-file=/mnt/state/munge.{name}" for name in ("key", "pid", "seed"))
        self.daemon(f"munged -F -f --socket=/mnt/state/munge.sock {files}")
        self.wait(self.host.path("/mnt/state/munge.sock").exists)
        self.daemon("slurmctld -D")
        self.await_output("ss -ltn", ":6817 ")
        self.daemon("slurmd -D")
        self.await_output("sinfo -ho %t", "^idle$")

    def submission(self, script, gpus):
        return f"sbatch {f'--gres=gpu:{gpus}' if gpus else ''} {script}"


class GridEngine(Cluster):
    def start(self):
        self.host.environment |= {
            "SGE_ROOT": "/mnt/state",
            "SGE_CELL": "default",
            "SGE_QMASTER_PORT": "6444",
            "SGE_EXECD_PORT": "6445",
        }
        self.admin("""cd /mnt/state; tools=/usr/lib/gridengine; samples=/usr/share/gridengine
            mkdir -p default/common spooldb qmaster execd; cp -a /mnt/overlay/var/lib/gridengine/[blu]* .
            echo node1 >default/common/act_qmaster
            sed 's/sgeadmin/none/; s|/var/spool/gridengine|/mnt/state|' \
                $samples/default-bootstrap >default/common/bootstrap
            sed 's|/var/spool/gridengine|/mnt/state|; s|/usr/bin/mail|/bin/true|
                s/^load_report_time.*/load_report_time 00:00:02/' $samples/default-configuration >global
            $tools/spoolinit berkeleydb libspoolb /mnt/state/spooldb init
            $tools/spooldefaults configuration global; $tools/spooldefaults managers root
            $tools/spooldefaults complexes $samples/util/resources/centry
            $tools/spooldefaults usersets $samples/util/resources/usersets""")
        self.daemon("env SGE_ND=1 sge_qmaster")
        self.await_output("qconf -sh", "node1")
        self.admin(
            "cd /mnt/state; qconf -as node1; (qconf -sc; gpuden site inventory sge) >complexes; qconf -Mc complexes"
        )
        self.edit("-ssconf", "-Msconf", schedule_interval="0:0:1", flush_submit_sec=1, job_load_adjustments="NONE")
        queue = {"qname": "all.q", "hostlist": "node1", "slots": 8, "load_thresholds": "NONE", "shell": "/bin/sh"}
        self.edit("-sq", "-Aq", pe_list="NONE", starter_method=self.host.hook("sge"), **queue)
        self.daemon("env SGE_ND=1 sge_execd")
        self.admin(re.search(r"qconf -mattr .*", self.admin("gpuden site inventory sge"))[0])
        self.await_output("qstat -f", r"^all.q@node1 .* lx\S+\s*$")

    def edit(self, show, load, **changes):
        text = self.admin(f"qconf {show}")
        for name, value in changes.items():
            text = re.sub(rf"(?m)^{name} .*", f"{name} {value}", text)
        self.host.write("/mnt/state/edited", text)
        self.admin(f"qconf {load} /mnt/state/edited")

    def submission(self, script, gpus):
        return f"qsub -V -cwd {f'-l gpu={gpus}' if gpus else ''} {script}"


class Condor(Cluster):
    overlay = PACKAGES / "debian13"

    def start(self):
        self.host.environment["CONDOR_CONFIG"] = "/mnt/state/config"
        self.admin("""echo condor:x:2100:2100::/:/bin/sh >>/etc/passwd
            cd /mnt/state; install -d -o 2100 -g 2100 log.d spool execute lock run""")
        settings = f"""RELEASE_DIR=/usr; LIBEXEC=/usr/libexec/condor; LOCAL_DIR=/mnt/state; LOG=/mnt/state/log.d
            LOCK=/mnt/state/lock; RUN=/mnt/state/run; DAEMON_LIST=MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
            CONDOR_HOST=127.0.0.1; NETWORK_INTERFACE=127.0.0.1; BIND_ALL_INTERFACES=false; ENABLE_IPV6=false
            UID_DOMAIN=node1; FILESYSTEM_DOMAIN=node1; SEC_DEFAULT_AUTHENTICATION_METHODS=FS; ALLOW_READ=*
            ALLOW_WRITE=*@node1; ALLOW_DAEMON=condor@* root@*; ALLOW_NEGOTIATOR=condor@* root@*
            ALLOW_ADMINISTRATOR=condor@* root@*; CONDOR_DEVELOPERS=NONE; CONDOR_DEVELOPERS_COLLECTOR=NONE
            MAIL=/bin/true; SENDMAIL=/bin/true; ENABLE_KERNEL_TUNING=false; BASE_CGROUP=; DOCKER=; SINGULARITY=
            RunBenchmarks=false; NEGOTIATOR_INTERVAL=1; NEGOTIATOR_CYCLE_DELAY=1; NEGOTIATOR_MIN_INTERVAL=1
            SCHEDD_MIN_INTERVAL=0; UPDATE_INTERVAL=2; CLAIM_WORKLIFE=0; NUM_CPUS=8; MEMORY=4096; NUM_SLOTS_TYPE_1=1
            SLOT_TYPE_1=100%; SLOT_TYPE_1_PARTITIONABLE=true; USER_JOB_WRAPPER={self.host.hook("condor")}\n"""
        self.host.write("/mnt/state/config", settings.replace("; ", "\n") + self.admin("gpuden site inventory condor"))
        self.daemon("condor_master -f")
        self.await_output("condor_status && condor_q", "slot1@(.|\n)*Total for query")

    def submission(self, script, gpus):
        return f"printf 'executable={script}\\nrequest_gpus={gpus}\\ngetenv=true\\nqueue\\n' | condor_submit"


SSHD = """
ListenAddress 127.0.0.1
HostKey /mnt/state/host_key
PidFile none
UsePAM no
MaxStartups 100
StrictModes no
AuthorizedKeysFile /mnt/work/key%U.pub
SetEnv PATH=/mnt/bin:/usr/bin:/bin LD_LIBRARY_PATH=/mnt/bin XDG_STATE_HOME=/mnt/histories
"""


class Lab(Cluster):
    def start(self):
        self.host.write("/mnt/state/sshd_config", SSHD)
        self.admin("echo sshd:x:2999:65534::/run/sshd:/bin/false >>/etc/passwd; mkdir -p /run/sshd")
        self.admin("ssh-keygen -q -t ed25519 -N '' -f /mnt/state/host_key; mkdir -m 1777 /mnt/histories/gpuden")
        for user in (ALICE, BOB):
            self.host.run(f"ssh-keygen -q -t ed25519 -N '' -f /mnt/work/key{user}", user=user)
        self.daemon("/usr/sbin/sshd -D -e -f /mnt/state/sshd_config")
        self.wait(lambda: self.ssh("true").finish().returncode == 0)

    def configure_ssh(self, *more):
        """Names for this host: "bare" has no gpuden, and "down" no sshd."""
        names = ["Host down", "Port 9", "Host bare", "Port 24", "Host *", "HostName 127.0.0.1"]
        trust = [f"IdentityFile /mnt/work/key{ALICE}", "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null"]
        self.host.write("/home/.ssh/config", "\n".join([*names, *trust, *more]))
        self.host.write("/mnt/state/bare", SSHD.replace("PATH=/mnt/bin:", "PATH="))
        self.daemon("/usr/sbin/sshd -D -e -p 24 -f /mnt/state/bare")
        self.await_output("ss -ltn", ":24 ")

    def ssh(self, script, user=ALICE, *options):
        trusting = ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR"]
        command = [
            "ssh",
            "-F",
            "none",
            "-i",
            f"/mnt/work/key{user}",
            *trusting,
            *options,
            "127.0.0.1",
            f"cd /tmp; {script}",
        ]
        return self.host.start(command, user=user)

    def do(self, script, user=ALICE):
        result = self.ssh(script, user).finish()
        assert result.returncode == 0, result.out + result.err
        return result.out.strip()

    def states(self, job=""):
        return [each["state"] for each in json.loads(self.do(f"gpuden jobs --json {job}"))["jobs"]]
