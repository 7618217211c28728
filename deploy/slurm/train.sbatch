#!/bin/bash
# One run on Ray over all the nodes of a Slurm job:
#
#   sbatch --nodes=4 --gpus-per-node=1 deploy/slurm/train.sbatch Pong --size paper --run-dir runs/pong
#
# The arguments go to `ngu train`. The first node holds the head, the learner and replay, and every node holds actors.
# Submit it from a shell in which `ngu` works. It has been run with stand-ins for Slurm, not under Slurm itself.
#
#SBATCH --job-name=ngu-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

host=${NGU_HEAD:-$(hostname)}
port=$((20000 + ${SLURM_JOB_ID:?Submit this with sbatch} % 5000)) # jobs may share a node
if [[ -z ${RAY_AUTH_TOKEN:-}${RAY_AUTH_TOKEN_PATH:-} ]]; then
    RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
    export RAY_AUTH_TOKEN
fi

# TERM means pre-empted or cancelled, and Slurm decides whether the job comes back.
# USR1 means that time is nearly up, so the job asks to come back.
stop='' again=''
trap 'stop=yes' TERM
trap 'stop=yes again=yes' USR1
alive() { for pid; do kill -0 "$pid" 2>/dev/null || return; done; }

# Slurm signals every process of the job, and the head must live until the run has saved.
ngu head "$host:$port" --dashboard-port $((port + 5000)) --ignore-sigterm &
head=$!
until [[ -n $stop ]] || (: <"/dev/tcp/$host/$port") 2>/dev/null; do
    alive "$head" || exit 1
    sleep 1
done

status=143
if [[ -z $stop ]]; then
    # The workers get no GPU, so that the learner stays on this node and outlives them too.
    CUDA_VISIBLE_DEVICES='' srun --export=ALL --ntasks-per-node=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
        --gres=none --no-kill --kill-on-bad-exit=0 --wait=0 ngu worker "$host:$port" &
    workers=$!
    ngu train "$@" --address "$host:$port" &
    train=$!
    # Notice of a pre-emption may reach the workers alone, so their end is a reason to save as well.
    while [[ -z $stop ]] && alive "$train" "$workers" "$head"; do sleep 1; done
    alive "$train" && kill -TERM "$train"
    while alive "$train"; do wait "$train"; done # a signal ends `wait` early
    wait "$train"
    status=$?
    alive "$workers" && kill -TERM "$workers"
fi
while kill -INT "$head" 2>/dev/null; do sleep 2; done # a head that is only starting misses it
wait

# Even a run that could not save goes on from its last checkpoint. One that has finished, or was refused, does not.
if [[ -n $again && $status != [02] ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
