#!/usr/bin/env bash
# Runs a command beside a real sshd and a real Slurm:  scripts/with-cluster.sh COMMAND [ARGUMENT...]
#
# All of it lives in network, process, mount and host name namespaces of its own, so nothing outside
# can reach the daemons, and the kernel ends them with this script, even after a SIGKILL. Keys,
# configs and state lie in memory that only the namespace sees, at $LOOM_CLUSTER:
#   ssh_config   for `ssh -F`, with the hosts "board", "closed" (no server) and "stranger" (refused)
#   slurm.conf   as $SLURM_CONF, with the partition "lab" of the nodes n1 and n2, one GPU each,
#                and the partition "urgent", whose jobs pre-empt those
# Exits with the command's status, or with 77 where it cannot run, which CTest takes as skipped.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

skip() {
  echo "skipped: $*" >&2
  exit 77
}

# Runs a command until it succeeds, for up to a minute.
await() {
  local deadline=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "error: gave up waiting for: $*" >&2
      tail -n 20 "$LOOM_CLUSTER"/*.log >&2
      exit 1
    fi
    sleep 0.05
  done
}

isolate() {
  # The daemons keep files under /run, and sshd trusts no key below a folder that all may write to.
  mount -t tmpfs -o mode=755 cluster /run
  mkdir -p /run/sshd "$LOOM_CLUSTER/home"
  hostname localhost
  ip link set lo up
  # Slurm resolves names only on a machine that has an address besides 127.0.0.1.
  ip address add 127.0.0.2/8 dev lo
}

start_sshd() {
  local key folder=$LOOM_CLUSTER
  for key in host user stranger; do
    ssh-keygen -q -t ed25519 -N '' -f "$folder/$key.key"
  done
  echo "Welcome to the board. LOOM and doom await." >"$folder/banner"
  # A shell's start-up files print to standard output, where the worker's messages go too.
  cat >"$folder/login" <<END
#!/bin/sh
cat $folder/banner
cd "\$HOME" && eval "\$SSH_ORIGINAL_COMMAND"
END
  chmod +x "$folder/login"
  cat >"$folder/sshd_config" <<END
ListenAddress 127.0.0.1:2222
HostKey $folder/host.key
AuthorizedKeysFile $folder/user.key.pub
AuthenticationMethods publickey
PidFile none
Banner $folder/banner
SetEnv HOME=$folder/home
ForceCommand $folder/login
END
  echo "* $(cat "$folder/host.key.pub")" >"$folder/known_hosts"
  cat >"$folder/ssh_config" <<END
Host closed
  Port 2223
Host stranger
  IdentityFile $folder/stranger.key
Host !stranger *
  IdentityFile $folder/user.key
Host *
  HostName 127.0.0.1
  Port 2222
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile $folder/known_hosts
END
  "$(command -v sshd)" -f "$folder/sshd_config" -E "$folder/sshd.log"
  await ssh -n -F "$folder/ssh_config" -o BatchMode=yes board true
}

nodes_are_idle() {
  [[ $(sinfo --noheader --states=idle --format=%D) == 2 ]]
}

start_slurm() {
  local node folder=$LOOM_CLUSTER
  mungekey --create --keyfile="$folder/munge.key"
  munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" --log-file="$folder/munge.log"
  cat >"$SLURM_CONF" <<END
ClusterName=loomtune
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$folder/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/%n.log
NodeName=DEFAULT CPUs=2 Gres=gpu:1
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822
PartitionName=lab Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
END
  echo "Name=gpu File=/dev/null" >"$folder/gres.conf"
  mkdir "$folder"/{state,n1,n2}
  slurmctld
  for node in n1 n2; do
    slurmd -N "$node"
  done
  await nodes_are_idle
}

if [[ ${1-} == --inside && $$ == 1 ]]; then
  shift
  export LOOM_CLUSTER=/run/cluster SLURM_CONF=/run/cluster/slurm.conf
  isolate
  start_sshd
  start_slurm
  # Not by exec: the first process must reap the daemons' orphans.
  "$@" || exit
  exit 0
fi

if (($# == 0)); then
  echo "usage: $0 COMMAND [ARGUMENT...]" >&2
  exit 2
fi
for program in unshare ip ssh sshd munged slurmctld slurmd srun; do
  command -v "$program" >/dev/null || skip "there is no $program; scripts/test.sh installs it"
done
((EUID == 0)) || skip "sshd and Slurm need root"
namespaces=(unshare --net --pid --mount --uts --ipc --mount-proc --kill-child)
"${namespaces[@]}" true || skip "this machine allows no namespaces"
# A job that runs this must not pass for the parent of the test's jobs.
unset "${!SLURM_@}" "${!SRUN_@}"
exec "${namespaces[@]}" "$0" --inside "$@"
